# Kafka, Redis and PostgreSQL are yours, and so is the secret `soc-triage`: see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: soc-triage
labels:
  - pairs:
      app.kubernetes.io/name: soc-triage
    includeSelectors: true
resources:
  - namespace.yaml
  - api.yaml
  - worker.yaml
  - network-policy.yaml
patches:
  - path: pod.yaml
    target:
      kind: Deployment
images:
  - name: soc-triage
    newTag: 0.1.0
configMapGenerator:
  - name: settings
    literals:
      - TRIAGE_KEY_FILE=/run/secrets/soc-triage/key
      - TRIAGE_SIGNING_KEY_FILE=/run/secrets/soc-triage/signing-key
      - TRIAGE_DATABASE_URL_FILE=/run/secrets/soc-triage/database-url
      - TRIAGE_REDIS_URL_FILE=/run/secrets/soc-triage/redis-url
  # For the workers alone, so that the API stays ready while Kafka is down.
  - name: kafka
    literals:
      - TRIAGE_KAFKA_BOOTSTRAP=kafka.kafka.svc:9093
      - TRIAGE_KAFKA_GROUP=soc-triage
      - TRIAGE_KAFKA_USERNAME_FILE=/run/secrets/soc-triage/kafka-username
      - TRIAGE_KAFKA_PASSWORD_FILE=/run/secrets/soc-triage/kafka-password
      - TRIAGE_KAFKA_CA=/run/secrets/soc-triage/kafka-ca
