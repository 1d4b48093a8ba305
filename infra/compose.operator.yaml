# Opens the UIs and the object store to this machine alone: docker compose -f compose.yaml -f compose.operator.yaml up -d
services:
  objects:
    ports: ["127.0.0.1:8333:8333"]
  mlflow:
    ports: ["127.0.0.1:5000:5000"]
  prefect:
    ports: ["127.0.0.1:4200:4200"]
  prometheus:
    ports: ["127.0.0.1:9090:9090"]
