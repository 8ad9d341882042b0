# Every option that a public deployment is likely to want, on the database of cloudnative-pg.yaml.
image: {repository: registry.example.com/caravan}

project:
  files:
    caravan.toml: |
      default_agent = "forecaster"
    agents/forecaster.md: |
      ---
      name: forecaster
      description: Tells the weather.
      ---
      Answer questions about the weather, from your tools.
    .mcp.json: |
      {"mcpServers": {"weather": {"command": "caravan", "args": ["mcp", "weather"], "shared": true}}}

database: {secret: caravan-db-app}

orchestrator:
  secrets: [model-keys]
  autoscaling: {maxReplicas: 20}
tools:
  secrets: [tool-keys]

ingress:
  enabled: true
  className: nginx
  host: agents.example.com
  tlsSecret: agents-example-com

networkPolicy:
  database:
    - podSelector:
        matchLabels: {cnpg.io/cluster: caravan-db}
  grpcClients:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: backend}

tls: {enabled: true}
serviceMonitor: {enabled: true}
tracing:
  endpoint: http://tempo.monitoring:4317
  collector: {enabled: true}
