{{- $name := include "tilewise.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "tilewise.labels" . | nindent 4 }}
spec:
  type: {{ .Values.gateway.serviceType }}
  # Without its pool the gateway is not ready, but clients must still reach it to wait for their jobs.
  publishNotReadyAddresses: true
  selector: {{- include "tilewise.gatewayLabels" . | nindent 4 }}
  ports:
    - {name: grpc, port: 7410, targetPort: grpc}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-link
  labels: {{- include "tilewise.gatewayLabels" . | nindent 4 }}
spec:
  # The gateway is ready only after its ranks have reached it here.
  publishNotReadyAddresses: true
  selector: {{- include "tilewise.gatewayLabels" . | nindent 4 }}
  ports:
    - {name: link, port: 7411, targetPort: link}
    - {name: metrics, port: 7412, targetPort: metrics}
