# The five roles with PostgreSQL, traces, metrics and dashboards. docs/deploy.md has the commands.
name: caravan

x-caravan: &caravan
  image: localhost/caravan:compose
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-role: &role
  <<: *caravan
  restart: unless-stopped
  stop_grace_period: 90s
  depends_on:
    migrate: {condition: service_completed_successfully}
  volumes:
    - keys:/keys:ro
    - ${CARAVAN_PROJECT_DIR:-../apps/travel}:/project:ro
  entrypoint: [/sbin/tini, --, sh, /start.sh]
  configs: [{source: start, target: /start.sh}]
  healthcheck:
    test: [CMD, wget, -qO-, "http://127.0.0.1:8080/readyz"]
    interval: 5s
    start_period: 30s

x-environment: &environment
  CARAVAN_ORCHESTRATOR_URL: http://orchestrator:8080
  CARAVAN_TOOLS_URL: http://tools:8080
  CARAVAN_CONVERSATIONS_URL: http://conversations:8080
  CARAVAN_BILLING_URL: http://billing:8080
  CARAVAN_PUBLIC_URL: http://localhost:8080
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
  # `set` if there is a model key. With none, the roles use the simulators.
  HAS_MODEL: ${ANTHROPIC_API_KEY:+set}${OPENAI_API_KEY:+set}${OPENAI_BASE_URL:+set}

services:
  # Makes the keys at the first start, and keeps them in a volume.
  keys:
    <<: *caravan
    build: {context: .., dockerfile: infra/image/Dockerfile}
    pull_policy: build
    volumes: ["keys:/data"]
    entrypoint:
      - sh
      - -ec
      - for key in mesh bootstrap metrics token postgres; do [ -s /data/$$key ] || head -c 24 /dev/urandom | xxd -p >/data/$$key; done

  postgres:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    depends_on:
      keys: {condition: service_completed_successfully}
    environment: {POSTGRES_USER: caravan, POSTGRES_PASSWORD_FILE: /keys/postgres}
    volumes: ["keys:/keys:ro", "postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=caravan]
      interval: 2s
      start_period: 60s

  migrate:
    <<: *role
    command: [migrate]
    restart: "no"
    healthcheck: {disable: true}
    depends_on:
      postgres: {condition: service_healthy}

  simulators:
    <<: *caravan
    command: [simulate, "--listen=0.0.0.0:8080"]
    restart: unless-stopped
    depends_on: [keys]

  gateway:
    <<: *role
    command: [gateway]
    environment: *environment
    env_file: [{path: gateway.env, required: false}]
    ports: ["127.0.0.1:8080:8080"]

  orchestrator:
    <<: *role
    command: [orchestrator]
    environment:
      <<: *environment
      ANTHROPIC_API_KEY:
      ANTHROPIC_BASE_URL:
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      CARAVAN_MODEL:

  tools:
    <<: *role
    command: [tools]
    environment: *environment
    env_file: [{path: tools.env, required: false}]

  conversations:
    <<: *role
    command: [conversations]
    environment: *environment
    env_file: [{path: conversations.env, required: false}]

  billing:
    <<: *role
    command: [billing]
    environment: *environment

  collector:
    image: docker.io/otel/opentelemetry-collector:0.135.0
    restart: unless-stopped
    volumes: ["./collector.yaml:/etc/otelcol/config.yaml:ro"]

  # It keeps traces in memory.
  jaeger:
    image: docker.io/jaegertracing/jaeger:2.10.0
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: docker.io/prom/prometheus:v3.5.0
    restart: unless-stopped
    depends_on:
      keys: {condition: service_completed_successfully}
    volumes: ["./prometheus:/etc/prometheus:ro", "keys:/keys:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: docker.io/grafana/grafana:12.1.1
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/health.json
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/caravan.yaml:ro
      - ./grafana/providers.yaml:/etc/grafana/provisioning/dashboards/caravan.yaml:ro
      - ./grafana/dashboards:/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

configs:
  start: {file: ./start.sh}

volumes:
  keys:
  postgres:
  prometheus:
