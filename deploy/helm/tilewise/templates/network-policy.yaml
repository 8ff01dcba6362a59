{{- if .Values.networkPolicy.enabled }}
{{- $name := include "tilewise.name" . }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-gateway
  labels: {{- include "tilewise.gatewayLabels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "tilewise.gatewayLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7411}]
      from:
        - podSelector:
            matchLabels: {{- include "tilewise.poolLabels" . | nindent 14 }}
    {{- /* A rule with an empty `from` would admit everyone. */}}
    {{- with .Values.networkPolicy.clients }}
    - ports: [{port: 7410}]
      from: {{ toJson . }}
    {{- end }}
    {{- with .Values.networkPolicy.monitors }}
    - ports: [{port: 7412}]
      from: {{ toJson . }}
    {{- end }}
---
# MPI and NCCL choose their own ports and authenticate nobody.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-pool
  labels: {{- include "tilewise.poolLabels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "tilewise.poolLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "tilewise.poolLabels" . | nindent 14 }}
{{- end }}
