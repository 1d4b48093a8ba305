apiVersion: v1
kind: Service
metadata: {name: objects}
spec:
  selector: {app: objects}
  ports: [{port: 8333}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: objects}
spec:
  serviceName: objects
  selector: {matchLabels: {app: objects}}
  template:
    metadata: {labels: {app: objects}}
    spec:
      securityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
      containers:
        - name: main
          image: chrislusf/seaweedfs:4.18
          command: [weed]
          args:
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
          envFrom:
            - configMapRef: {name: s3}
          env:
            - {name: AWS_SECRET_ACCESS_KEY, valueFrom: {secretKeyRef: {name: secrets, key: S3_SECRET_KEY}}}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          startupProbe:
            httpGet: {path: /healthz, port: 8333}
            periodSeconds: 3
            failureThreshold: 100
          readinessProbe:
            httpGet: {path: /healthz, port: 8333}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: 8333}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}}
