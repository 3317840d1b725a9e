# Generated from charts/xxl-operator by deploy/generate.sh.
apiVersion: v1
kind: Namespace
metadata:
  name: xxl-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
