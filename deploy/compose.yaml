# The whole stack on one machine: docker compose -f deploy/compose.yaml up
# Every published port is on loopback, and PostgreSQL's is not published at all.
name: roadcast

x-roadcast: &roadcast
  build: ..
  init: true

services:
  roadcast:
    <<: *roadcast
    restart: unless-stopped
    stop_grace_period: 45s
    environment:
      ROADCAST_DATABASE_URL: postgresql://roadcast@postgres/roadcast
      PGPASSWORD: &password ${POSTGRES_PASSWORD:-roadcast}
      ROADCAST_KAFKA_BOOTSTRAP: kafka:19092
      ROADCAST_TIMEZONE: ${ROADCAST_TIMEZONE:-UTC}
      ROADCAST_NETWORK: ${ROADCAST_NETWORK-town}
      # Until this is set, changes over HTTP are refused.
      ROADCAST_API_TOKEN: ${ROADCAST_API_TOKEN:-}
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      postgres: {condition: service_healthy}

  # Two weeks of a simulated town at once, then a quarter-hour every ten seconds for 16 hours.
  feed:
    <<: *roadcast
    entrypoint: [sh, -ec]
    command:
      - |
        roadcast simulate --network town --days 14 --start "$$(date -d '-75 days' +%F)" --out past.parquet
        roadcast replay past.parquet --kafka kafka:19092
        roadcast simulate --network town --days 60 --start "$$(date -d '-61 days' +%F)" --out live.parquet
        roadcast replay live.parquet --kafka kafka:19092 --speed 90
    environment:
      ROADCAST_TIMEZONE: ${ROADCAST_TIMEZONE:-UTC}
    healthcheck: {disable: true}
    depends_on:
      kafka: {condition: service_healthy}

  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 6
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 20s
      timeout: 20s
      start_period: 1m

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: roadcast
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, roadcast]
      interval: 5s
      start_period: 1m

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager"]

  grafana:
    image: grafana/grafana:11.6.0
    restart: unless-stopped
    environment:
      # Anyone on this machine may look, and there is no account to break into.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/forecasts.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/var/lib/grafana/dashboards:ro

volumes:
  kafka:
  postgres:
  prometheus:
  alertmanager:
