apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef:
    name: worker
  # Never 0: only a running worker finds a new entity's topic.
  minReplicaCount: 2
  maxReplicaCount: 16
  triggers:
    # With no topic named, the lag is that of all the group's topics.
    - type: kafka
      metadata:
        bootstrapServers: from-the-config-map
        consumerGroup: from-the-config-map
        lagThreshold: "50000"
        offsetResetPolicy: earliest
        # More workers cannot move a held partition.
        excludePersistentLag: "true"
        sasl: scram_sha512
        tls: enable
      authenticationRef:
        name: kafka
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: kafka
spec:
  secretTargetRef:
    - {parameter: username, name: soc-triage, key: kafka-username}
    - {parameter: password, name: soc-triage, key: kafka-password}
    - {parameter: ca, name: soc-triage, key: kafka-ca}
