apiVersion: v1
kind: Service
metadata: {name: prefect}
spec:
  selector: {app: prefect}
  ports: [{port: 4200}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: prefect}
spec:
  strategy: {type: Recreate} # It migrates its database as it starts, and two would both schedule.
  selector: {matchLabels: {app: prefect}}
  template:
    metadata: {labels: {app: prefect}}
    spec:
      containers:
        - name: main
          image: recfunnel
          args: [prefect, server, start, --host=0.0.0.0, --port=4200]
          envFrom:
            - configMapRef: {name: prefect}
          env:
            - {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: secrets, key: PREFECT_PASSWORD}}}
            - {name: PREFECT_SERVER_API_AUTH_STRING, valueFrom: {secretKeyRef: {name: secrets, key: PREFECT_LOGIN}}}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
          startupProbe:
            httpGet: {path: /api/health, port: 4200}
            periodSeconds: 3
            failureThreshold: 100
          readinessProbe:
            httpGet: {path: /api/ready, port: 4200}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /api/health, port: 4200}
            timeoutSeconds: 5
            failureThreshold: 6
