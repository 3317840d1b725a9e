{{- $ingress := .Values.ingress }}
{{- if $ingress.enabled }}
{{- $host := required "ingress.host is required with ingress.enabled" $ingress.host }}
{{- if not .Values.allowCidrs }}
{{- fail "executors outside the cluster could register but never be called: list their networks in allowCidrs" }}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "xxl.metadata" . | nindent 2 }}
  {{- with $ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecretName }}
  tls:
    - hosts: [{{ quote $host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          {{- /* Never "/": replicas call each other on the same port. */}}
          {{- range list "/api" "/xxl-job-admin/api" }}
          - path: {{ . }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "xxl.name" $ }}
                port: {name: http}
          {{- end }}
{{- end }}
