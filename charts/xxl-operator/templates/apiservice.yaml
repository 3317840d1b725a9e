{{- if .Values.apiService.enabled -}}
# The operator fills in caBundle.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.runs.xxljob.dev
  labels:
    {{- include "xxl.labels" . | nindent 4 }}
spec:
  group: runs.xxljob.dev
  version: v1alpha1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {namespace: {{ quote .Release.Namespace }}, name: {{ include "xxl.name" . }}, port: 443}
{{- end }}
