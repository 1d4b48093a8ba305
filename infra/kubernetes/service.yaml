apiVersion: v1
kind: Service
metadata: {name: service}
spec:
  selector: {app: service}
  ports: [{port: 3000}]
---
# For Prometheus, which scrapes each pod.
apiVersion: v1
kind: Service
metadata: {name: replicas}
spec:
  clusterIP: None
  selector: {app: service}
  ports: [{port: 3000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: service}
spec:
  strategy: {rollingUpdate: {maxUnavailable: 0}}
  selector: {matchLabels: {app: service}}
  template:
    metadata: {labels: {app: service}}
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: service}}
      containers:
        - name: main
          image: recfunnel
          args: [recfunnel, serve, --host=0.0.0.0, --port=3000]
          envFrom:
            - configMapRef: {name: project}
            - configMapRef: {name: s3}
          env:
            - {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: secrets, key: LOG_PASSWORD}}}
            - {name: AWS_SECRET_ACCESS_KEY, valueFrom: {secretKeyRef: {name: secrets, key: S3_SECRET_KEY}}}
            - {name: RECFUNNEL_API_KEY, valueFrom: {secretKeyRef: {name: secrets, key: RECFUNNEL_API_KEY}}}
          resources:
            # A replica answers on one core, and keeps the bundles that it fetches on the node's disk.
            requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 10Gi}
          startupProbe:
            httpGet: {path: /livez, port: 3000}
            periodSeconds: 3
            failureThreshold: 100
          readinessProbe:
            httpGet: {path: /readyz, port: 3000}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: 3000}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop: {sleep: {seconds: 5}} # Requests still arrive until every node knows that the pod is going.
          volumeMounts:
            - {name: config, mountPath: /project/recfunnel.toml, subPath: recfunnel.toml}
      volumes:
        - {name: config, configMap: {name: config}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: service}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: service}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}
  behavior:
    scaleUp: {stabilizationWindowSeconds: 60} # Loading a new version is a burst of CPU, and no reason to grow.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: service}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app: service}}
