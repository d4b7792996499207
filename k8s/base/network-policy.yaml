apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: soc-triage
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: soc-triage}
  policyTypes: [Ingress, Egress]
  ingress:
    # Put this label on the namespaces of your ingress controller and of Prometheus.
    - from:
        - namespaceSelector:
            matchLabels: {soc-triage/client: "true"}
      ports:
        - {port: http}
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    # Kafka, Redis and PostgreSQL. To pull models or join a federation, add 443.
    - ports:
        - {port: 9092, endPort: 9094}
        - {port: 6379, endPort: 6380}
        - {port: 5432}
