apiVersion: v1
kind: Service
metadata: {name: postgres}
spec:
  selector: {app: postgres}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres}
spec:
  serviceName: postgres
  selector: {matchLabels: {app: postgres}}
  template:
    metadata: {labels: {app: postgres}}
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999}
      containers:
        - name: main
          image: postgres:17
          args: [postgres, -c, max_connections=300]
          env:
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: secrets, key: POSTGRES_PASSWORD}}}
            - {name: LOG_PASSWORD, valueFrom: {secretKeyRef: {name: secrets, key: LOG_PASSWORD}}}
            - {name: MLFLOW_PASSWORD, valueFrom: {secretKeyRef: {name: secrets, key: MLFLOW_PASSWORD}}}
            - {name: PREFECT_PASSWORD, valueFrom: {secretKeyRef: {name: secrets, key: PREFECT_PASSWORD}}}
            - {name: PGDATA, value: /var/lib/postgresql/data/cluster} # A volume's top folder holds lost+found.
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          # Nothing restarts it for being slow: that would only begin its recovery again.
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --port=5432, --username=postgres]}
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: databases, mountPath: /docker-entrypoint-initdb.d/databases.sql, subPath: databases.sql}
      volumes:
        - {name: databases, configMap: {name: databases}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}
