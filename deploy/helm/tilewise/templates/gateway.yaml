{{- $name := include "tilewise.name" . }}
{{- if not (or .Values.insecure (and .Values.tlsSecret .Values.tokenSecret)) }}
{{- fail "set both tlsSecret and tokenSecret, or insecure=true if all who can reach the Service are trusted" }}
{{- end }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}-state
  labels: {{- include "tilewise.gatewayLabels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.gateway.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.gateway.storage.size }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-gateway
  labels: {{- include "tilewise.gatewayLabels" . | nindent 4 }}
spec:
  # A state directory has one gateway at a time.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "tilewise.gatewayLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tilewise.gatewayLabels" . | nindent 8 }}
    spec:
      {{- include "tilewise.pod" (list . .Values.gateway) | nindent 6 }}
      containers:
        - name: gateway
          {{- include "tilewise.container" . | nindent 10 }}
          command: [tilewise]
          args:
            - serve
            - --ranks={{ mul .Values.pool.pods .Values.pool.ranksPerPod }}
            - --listen=0.0.0.0:7410
            - --launcher=none
            - --link-listen=0.0.0.0:7411
            - --link-secret-file=/etc/tilewise/pool/link
            - --start-timeout={{ .Values.startTimeoutSeconds }}
            - --metrics-listen=0.0.0.0:7412
            - --log-format=json
            - --state-dir=/var/lib/tilewise/state
            {{- if .Values.tlsSecret }}
            - --tls-cert=/etc/tilewise/tls/tls.crt
            - --tls-key=/etc/tilewise/tls/tls.key
            {{- end }}
            {{- if .Values.tokenSecret }}
            - --token-file=/etc/tilewise/tokens/tokens
            {{- end }}
            {{- if .Values.insecure }}
            - --insecure
            {{- end }}
            {{- range .Values.gateway.args }}
            - {{ quote . }}
            {{- end }}
          env: {{ toJson .Values.gateway.env }}
          resources: {{ toJson .Values.gateway.resources }}
          ports:
            - {name: grpc, containerPort: 7410}
            - {name: link, containerPort: 7411}
            - {name: metrics, containerPort: 7412}
          # Over HTTP, because the kubelet's gRPC probe cannot use TLS.
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: state, mountPath: /var/lib/tilewise}
            - {name: tmp, mountPath: /tmp}
            - {name: pool, mountPath: /etc/tilewise/pool, readOnly: true}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /etc/tilewise/tls, readOnly: true}
            {{- end }}
            {{- if .Values.tokenSecret }}
            - {name: tokens, mountPath: /etc/tilewise/tokens, readOnly: true}
            {{- end }}
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: {{ $name }}-state}
        - name: tmp
          emptyDir: {}
        - name: pool
          secret:
            secretName: {{ include "tilewise.poolSecret" . | quote }}
            items: [{key: link, path: link}]
        {{- with .Values.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with .Values.tokenSecret }}
        - name: tokens
          secret: {secretName: {{ quote . }}}
        {{- end }}
