# Run ./make-secrets first. The manual is docs/deployment.md.
name: recfunnel

x-container: &container
  restart: unless-stopped
  init: true
  stop_grace_period: 1m
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local} # The default driver never deletes a line.

# The worker's section builds the image. Nothing of that name is ever pulled.
x-ours: &ours
  <<: *container
  image: recfunnel:local
  pull_policy: never

x-patience: &patience
  interval: 10s
  timeout: 5s
  start_period: 3m

x-ready: &ready
  condition: service_healthy

services:
  postgres:
    <<: *container
    image: postgres:17
    user: "999:999"
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make-secrets}
      LOG_PASSWORD: ${LOG_PASSWORD:?run make-secrets}
      MLFLOW_PASSWORD: ${MLFLOW_PASSWORD:?run make-secrets}
      PREFECT_PASSWORD: ${PREFECT_PASSWORD:?run make-secrets}
      PGDATA: /var/lib/postgresql/data/cluster
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./settings/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=postgres]

  objects:
    <<: *container
    image: chrislusf/seaweedfs:4.18
    user: "1000:1000"
    entrypoint: [weed]
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1 # Its master, volume server and filer ask for no password.
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=256
      - -volume.max=0
      - -volume.preStopSeconds=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
    env_file: [settings/s3.env]
    environment:
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run make-secrets}
    volumes: ["objects:/data"]
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8333/healthz"]

  mlflow:
    <<: *ours
    command: [mlflow, server, --host=0.0.0.0, --port=5000, --workers=1, --no-serve-artifacts, --uvicorn-opts=--no-access-log]
    env_file: [settings/mlflow.env, settings/s3.env]
    environment:
      PGPASSWORD: ${MLFLOW_PASSWORD:?run make-secrets}
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run make-secrets}
    depends_on: {postgres: *ready}
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:5000/health"]

  prefect:
    <<: *ours
    command: [prefect, server, start, --host=0.0.0.0, --port=4200]
    env_file: [settings/prefect.env]
    environment:
      PGPASSWORD: ${PREFECT_PASSWORD:?run make-secrets}
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_LOGIN:?run make-secrets}
    depends_on: {postgres: *ready}
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:4200/api/ready"]

  worker:
    <<: *ours
    build: {context: .., dockerfile: infra/Containerfile}
    command: [recfunnel, worker]
    env_file: [settings/project.env, settings/s3.env, settings/worker.env]
    environment:
      PGPASSWORD: ${LOG_PASSWORD:?run make-secrets}
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run make-secrets}
      PREFECT_API_AUTH_STRING: ${PREFECT_LOGIN:?run make-secrets}
      RECFUNNEL_WEBHOOK_URL: ${RECFUNNEL_WEBHOOK_URL:-}
    volumes:
      - worker:/project/.recfunnel
      - ./recfunnel.toml:/project/recfunnel.toml:ro
    cpu_shares: 256 # A training yields to the service.
    depends_on: {postgres: *ready, objects: *ready, mlflow: *ready, prefect: *ready}
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/health"]

  # It exits while there is no champion, and is started again until there is one.
  service:
    <<: *ours
    command: [recfunnel, serve, --host=0.0.0.0, --port=3000]
    env_file: [settings/project.env, settings/s3.env]
    environment:
      PGPASSWORD: ${LOG_PASSWORD:?run make-secrets}
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run make-secrets}
      RECFUNNEL_API_KEY: ${RECFUNNEL_API_KEY:?run make-secrets}
    volumes: ["./recfunnel.toml:/project/recfunnel.toml:ro"]
    ports: ["3000:3000"]
    networks: {default: {aliases: [replicas]}}
    depends_on: {postgres: *ready, objects: *ready, mlflow: *ready}
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:3000/readyz"]

  prometheus:
    <<: *container
    image: prom/prometheus:v3.5.0
    user: "65534:65534"
    entrypoint: [prometheus]
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=8GB
      - --web.listen-address=0.0.0.0:9090
      - --web.cors.origin=none # By default any web page may query it.
    secrets: [{source: api-key, target: /run/secrets/api-key, uid: "65534"}]
    volumes:
      - prometheus:/prometheus
      - ./settings/prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

secrets:
  api-key: {environment: RECFUNNEL_API_KEY}

volumes:
  postgres:
  objects:
  worker:
  prometheus:
