# Generated from charts/xxl-operator by deploy/generate.sh.
# The operator fills in caBundle.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.runs.xxljob.dev
  labels:
    app.kubernetes.io/name: xxl-operator
    app.kubernetes.io/instance: "xxl-operator"
    app.kubernetes.io/version: "0.1.0"
spec:
  group: runs.xxljob.dev
  version: v1alpha1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {namespace: "xxl-system", name: xxl-operator, port: 443}
