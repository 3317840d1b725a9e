# Generated from charts/xxl-operator by deploy/generate.sh.
apiVersion: v1
kind: Service
metadata:
  namespace: "xxl-system"
  name: xxl-operator
  labels:
    app.kubernetes.io/name: xxl-operator
    app.kubernetes.io/instance: "xxl-operator"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: xxl-operator
    app.kubernetes.io/instance: "xxl-operator"
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: 9090, targetPort: metrics}
