apiVersion: v1
kind: Service
metadata: {name: prometheus}
spec:
  selector: {app: prometheus}
  ports: [{port: 9090}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: prometheus}
spec:
  serviceName: prometheus
  selector: {matchLabels: {app: prometheus}}
  template:
    metadata: {labels: {app: prometheus}}
    spec:
      securityContext: {runAsUser: 65534, runAsGroup: 65534, fsGroup: 65534}
      containers:
        - name: main
          image: prom/prometheus:v3.5.0
          command: [prometheus]
          args:
            - --config.file=/etc/prometheus/prometheus.yaml
            - --storage.tsdb.path=/prometheus
            - --storage.tsdb.retention.size=8GB
            - --web.listen-address=0.0.0.0:9090
            - --web.cors.origin=none # By default any web page may query it.
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          startupProbe:
            httpGet: {path: /-/healthy, port: 9090}
            periodSeconds: 3
            failureThreshold: 100
          readinessProbe:
            httpGet: {path: /-/ready, port: 9090}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /-/healthy, port: 9090}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: data, mountPath: /prometheus}
            - {name: config, mountPath: /etc/prometheus/prometheus.yaml, subPath: prometheus.yaml}
            - {name: secrets, mountPath: /run/secrets/api-key, subPath: RECFUNNEL_API_KEY}
      volumes:
        - {name: config, configMap: {name: prometheus}}
        - {name: secrets, secret: {secretName: secrets, items: [{key: RECFUNNEL_API_KEY, path: RECFUNNEL_API_KEY}]}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
