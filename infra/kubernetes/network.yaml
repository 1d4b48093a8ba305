# The pods reach each other's servers, and the rest of the cluster reaches only the service.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: inside}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {}}]
      ports: [{port: 4200}, {port: 5000}, {port: 5432}, {port: 8333}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: service}
spec:
  podSelector: {matchLabels: {app: service}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 3000}]
