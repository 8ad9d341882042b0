# docs/deploy.md explains these.

image:
  repository: localhost/caravan
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The address in links and login redirects. Default: the ingress's.
publicUrl: ""

# Runs a simulated model and simulated providers in a pod of their own, and uses no real ones.
demo: false

project:
  # A built-in app, or a folder in the image. Used unless `files` or `configMap` is set.
  app: travel
  # The project's files, by path.
  files: {}
  # A ConfigMap of your own, and the path of each key that belongs in a subfolder: {travel.md: agents/travel.md}.
  # Once `paths` is set, it must list every key.
  configMap: ""
  paths: {}

keys:
  # A Secret with `mesh`, `bootstrap`, `metrics` and `token` (and `postgres` for the trial database).
  # Default: the chart makes one and keeps it. Set this if you render the chart without a cluster, as Argo CD does.
  secret: ""

database:
  # The Secret and key that hold a postgres:// URL.
  secret: caravan-database
  key: uri
  # One PostgreSQL pod with no replica and no backup.
  trial:
    enabled: false
    image: docker.io/library/postgres:17
    # Empty: the data goes when the pod does.
    storage: 8Gi
    storageClass: ""
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 1Gi}

# What a role gets unless its own section below says otherwise.
everyRole:
  # With autoscaling, the fewest.
  replicas: 2
  autoscaling:
    enabled: true
    maxReplicas: 8
    cpuPercent: 70
  resources:
    requests: {cpu: 250m, memory: 128Mi}
    limits: {memory: 1Gi}
  # Peers find a new pod through DNS, which clusters cache for up to 30 s. The old pod stays until they have.
  minReadySeconds: 30
  env: {}
  # Secrets whose keys all become variables of this role.
  secrets: []
  # Whether it may reach public addresses on port 443.
  internet: false
  # Further NetworkPolicy egress rules.
  egress: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

# For Telegram, give it `internet` and a Secret with CARAVAN_TELEGRAM_TOKEN.
gateway: {}
# Give it the model keys.
orchestrator:
  internet: true
# Give it the MCP servers' keys.
tools:
  internet: true
# For webhooks, give it `internet` and a Secret with CARAVAN_WEBHOOK_URL and CARAVAN_WEBHOOK_SECRET.
conversations: {}
# Give it the identity provider's and Stripe's secrets.
billing:
  internet: true

ingress:
  enabled: false
  className: ""
  host: ""
  # The Secret with the host's certificate. Empty: plain HTTP.
  tlsSecret: ""
  annotations: {}

# Each list holds NetworkPolicy peers.
networkPolicy:
  enabled: true
  # Who may reach the gateway. Empty: anybody.
  gatewayClients: []
  # Who may call the other roles over gRPC.
  grpcClients: []
  # Who may scrape, when `serviceMonitor` is on.
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  dns:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: kube-system}
  # Where PostgreSQL is. Empty: anywhere, on `databasePort`.
  database: []
  databasePort: 5432

# Mutual TLS between the roles.
tls:
  enabled: false
  # A Secret with tls.crt, tls.key and ca.crt, as cert-manager writes it. Default: the chart makes one and keeps it.
  secret: ""

serviceMonitor:
  enabled: false
  labels: {}
  # --set-file serviceMonitor.rules=infra/prometheus/alerts.yaml
  rules: ""

tracing:
  # Where traces go, by OTLP: such as http://tempo.monitoring:4317. Empty: nowhere.
  endpoint: ""
  protocol: grpc
  # Sends them by way of an OpenTelemetry collector, which batches and retries.
  collector:
    enabled: false
    image: docker.io/otel/opentelemetry-collector:0.135.0
    resources:
      requests: {cpu: 50m, memory: 128Mi}
      limits: {memory: 512Mi}
