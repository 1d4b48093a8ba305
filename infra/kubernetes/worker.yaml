apiVersion: apps/v1
kind: StatefulSet
metadata: {name: worker}
spec:
  serviceName: worker
  podManagementPolicy: Parallel # Or a pod that never became ready would hold up the config that mends it.
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      securityContext: {fsGroup: 10001}
      containers:
        - name: main
          image: recfunnel
          args: [recfunnel, worker]
          envFrom:
            - configMapRef: {name: project}
            - configMapRef: {name: s3}
            - configMapRef: {name: worker}
          env:
            - {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: secrets, key: LOG_PASSWORD}}}
            - {name: AWS_SECRET_ACCESS_KEY, valueFrom: {secretKeyRef: {name: secrets, key: S3_SECRET_KEY}}}
            - {name: PREFECT_API_AUTH_STRING, valueFrom: {secretKeyRef: {name: secrets, key: PREFECT_LOGIN}}}
            - name: RECFUNNEL_WEBHOOK_URL
              valueFrom: {secretKeyRef: {name: secrets, key: RECFUNNEL_WEBHOOK_URL, optional: true}}
          resources:
            requests: {cpu: "2", memory: 4Gi}
          # It fails while Prefect is not being polled. A restart interrupts a training, so that waits 10 minutes.
          readinessProbe:
            exec: {command: [curl, --fail, --silent, "http://127.0.0.1:8080/health"]}
            timeoutSeconds: 5
          livenessProbe:
            exec: {command: [curl, --fail, --silent, "http://127.0.0.1:8080/health"]}
            timeoutSeconds: 5
            failureThreshold: 60
          volumeMounts:
            - {name: data, mountPath: /project/.recfunnel}
            - {name: config, mountPath: /project/recfunnel.toml, subPath: recfunnel.toml}
      volumes:
        - {name: config, configMap: {name: config}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}
