{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- if and .Values.ingress.enabled .Values.watchNamespaces (not $policy.executorsFrom) }}
{{- fail "the NetworkPolicy would admit only watchNamespaces: name your ingress controller in networkPolicy.executorsFrom" }}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "xxl.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "xxl.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {port: 8080, protocol: TCP}
      from:
        # Replicas pass calls to the leader.
        - podSelector:
            matchLabels:
              {{- include "xxl.selector" . | nindent 14 }}
        - namespaceSelector:
            {{- include "xxl.watched" . | nindent 12 }}
        {{- with $policy.executorsFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    - ports:
        - {port: 8443, protocol: TCP}
      {{- with $policy.apiServerFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports:
        - {port: 9090, protocol: TCP}
      from:
        {{- $policy.metricsFrom | default (list (dict "namespaceSelector" dict)) | toYaml | nindent 8 }}
{{- end }}
