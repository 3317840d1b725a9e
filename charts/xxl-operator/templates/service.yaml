apiVersion: v1
kind: Service
metadata:
  {{- include "xxl.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "xxl.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: 9090, targetPort: metrics}
