# Run ./make-secrets first, and name your image below. The manual is docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: recfunnel

images:
  - name: recfunnel
    newName: localhost/recfunnel # A bare name would be pulled from a public registry.
    newTag: local

resources:
  - kubernetes/postgres.yaml
  - kubernetes/objects.yaml
  - kubernetes/mlflow.yaml
  - kubernetes/prefect.yaml
  - kubernetes/worker.yaml
  - kubernetes/service.yaml
  - kubernetes/prometheus.yaml
  - kubernetes/network.yaml

patches:
  - path: kubernetes/every-pod.yaml
    target: {kind: Deployment|StatefulSet}

# A generated name ends in a digest of the content, so a change restarts the pods that read it.
secretGenerator:
  - {name: secrets, envs: [.env]}

configMapGenerator:
  - {name: config, files: [recfunnel.toml]}
  - {name: databases, files: [settings/databases.sql]}
  - {name: prometheus, files: [settings/prometheus.yaml]}
  - {name: mlflow, envs: [settings/mlflow.env]}
  - {name: prefect, envs: [settings/prefect.env]}
  - {name: project, envs: [settings/project.env]}
  - {name: s3, envs: [settings/s3.env]}
  - {name: worker, envs: [settings/worker.env]}
