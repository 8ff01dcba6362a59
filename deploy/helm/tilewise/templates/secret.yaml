{{- if not .Values.poolSecret }}
{{- $name := include "tilewise.poolSecret" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "tilewise.labels" . | nindent 4 }}
{{- /* An upgrade keeps the secrets that running pods hold. */}}
{{- with lookup "v1" "Secret" .Release.Namespace $name }}
data: {{ toJson .data }}
{{- else }}
data:
  link: {{ randAlphaNum 48 | b64enc }}
  ssh: {{ genPrivateKey "ecdsa" | b64enc }}
{{- end }}
{{- end }}
