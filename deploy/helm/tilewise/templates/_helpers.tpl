{{/* Short enough for the suffixes of the pool's pods and their revision labels. */}}
{{- define "tilewise.name" -}}
{{ .Release.Name | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "tilewise.labels" -}}
app.kubernetes.io/name: tilewise
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tilewise.gatewayLabels" -}}
{{ include "tilewise.labels" . }}
app.kubernetes.io/component: gateway
{{- end }}

{{- define "tilewise.poolLabels" -}}
{{ include "tilewise.labels" . }}
app.kubernetes.io/component: pool
{{- end }}

{{- define "tilewise.poolSecret" -}}
{{ .Values.poolSecret | default (printf "%s-pool" (include "tilewise.name" .)) }}
{{- end }}

{{/* What both pods share. Takes the root, and `gateway` or `pool` from the values. */}}
{{- define "tilewise.pod" -}}
{{- $root := index . 0 }}{{ $part := index . 1 -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {{ toJson $part.nodeSelector }}
tolerations: {{ toJson $part.tolerations }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "tilewise.container" -}}
{{- $tag := .Values.image.tag | default (printf "%s-%s" .Chart.AppVersion .Values.pool.device) -}}
image: {{ printf "%s:%s" .Values.image.repository $tag | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
