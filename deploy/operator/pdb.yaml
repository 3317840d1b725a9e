# Generated from charts/xxl-operator by deploy/generate.sh.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "xxl-system"
  name: xxl-operator
  labels:
    app.kubernetes.io/name: xxl-operator
    app.kubernetes.io/instance: "xxl-operator"
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  # A broken replica must not hold up a node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: xxl-operator
      app.kubernetes.io/instance: "xxl-operator"
