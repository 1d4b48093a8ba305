apiVersion: v1
kind: Service
metadata: {name: mlflow}
spec:
  selector: {app: mlflow}
  ports: [{port: 5000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mlflow}
spec:
  selector: {matchLabels: {app: mlflow}}
  template:
    metadata: {labels: {app: mlflow}}
    spec:
      containers:
        - name: main
          image: recfunnel
          args: [mlflow, server, --host=0.0.0.0, --port=5000, --workers=1, --no-serve-artifacts, --uvicorn-opts=--no-access-log]
          envFrom:
            - configMapRef: {name: mlflow}
            - configMapRef: {name: s3}
          env:
            - {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: secrets, key: MLFLOW_PASSWORD}}}
            - {name: AWS_SECRET_ACCESS_KEY, valueFrom: {secretKeyRef: {name: secrets, key: S3_SECRET_KEY}}}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
          startupProbe:
            httpGet: {path: /health, port: 5000}
            periodSeconds: 3
            failureThreshold: 100
          readinessProbe:
            httpGet: {path: /health, port: 5000}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: 5000}
            timeoutSeconds: 5
            failureThreshold: 6
