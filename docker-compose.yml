# One host with everything on it. docs/deploy.md shows how to make .env and start it.
name: soc-triage

x-settings: &settings
  TRIAGE_DATABASE_URL: postgresql://triage:${POSTGRES_PASSWORD:?put it in .env, see docs/deploy.md}@postgres:5432/triage
  TRIAGE_REDIS_URL: redis://:${REDIS_PASSWORD:?put it in .env, see docs/deploy.md}@redis:6379/0

x-triage: &triage
  build: .
  read_only: true
  tmpfs: [/tmp]
  volumes: ["home:/var/lib/soc-triage"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 45s
  depends_on:
    kafka: {condition: service_healthy}
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

x-ready: &ready
  test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
  interval: 10s
  start_period: 2m

services:
  api:
    <<: *triage
    command: [serve]
    environment: *settings
    ports: ["127.0.0.1:8000:8000"]
    healthcheck: *ready

  worker:
    <<: *triage
    command: [worker, --port, "8000"]
    environment:
      <<: *settings
      TRIAGE_KAFKA_BOOTSTRAP: kafka:19092
    healthcheck: *ready
    deploy:
      replicas: 2

  # Invents three entities, trains on their labels and sends their alerts to Kafka.
  feed:
    <<: *triage
    profiles: [demo]
    entrypoint: [python, -m, service.demo.feed]
    environment:
      <<: *settings
      TRIAGE_KAFKA_BOOTSTRAP: kafka:19092
    restart: "no"

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 2
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 30s
      start_period: 1m

  postgres:
    image: postgres:17
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: triage
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, triage]
      interval: 5s
      start_period: 1m

  # It holds only copies, so it needs no volume.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]

volumes:
  home:
  kafka:
  postgres:
