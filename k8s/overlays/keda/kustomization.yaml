# Scales the workers on their group's lag. Needs KEDA in the cluster.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: soc-triage
resources:
  - ../../base
  - scaling.yaml
patches:
  # Otherwise each `kubectl apply` would undo the scaling.
  - target: {kind: Deployment, name: worker}
    patch: |
      - op: remove
        path: /spec/replicas
replacements:
  - source: {kind: ConfigMap, name: kafka, fieldPath: data.TRIAGE_KAFKA_BOOTSTRAP}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.bootstrapServers]
  - source: {kind: ConfigMap, name: kafka, fieldPath: data.TRIAGE_KAFKA_GROUP}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.consumerGroup]
