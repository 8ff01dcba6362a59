{{- $name := include "tilewise.name" . }}
{{- $resources := deepCopy .Values.pool.resources }}
{{- $gpus := dict "cuda" "nvidia.com/gpu" "hip" "amd.com/gpu" "sycl" "gpu.intel.com/i915" }}
{{- with get $gpus .Values.pool.device }}
{{- $resources = merge $resources (dict "limits" (dict . $.Values.pool.ranksPerPod)) }}
{{- end }}
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: {{ $name }}-pool
  labels: {{- include "tilewise.poolLabels" . | nindent 4 }}
spec:
  replicas: 1
  leaderWorkerTemplate:
    size: {{ .Values.pool.pods }}
    # The pool fails as a unit.
    restartPolicy: RecreateGroupOnPodRestart
    workerTemplate:
      metadata:
        labels: {{- include "tilewise.poolLabels" . | nindent 10 }}
      spec:
        {{- include "tilewise.pod" (list . .Values.pool) | nindent 8 }}
        containers:
          - name: ranks
            {{- include "tilewise.container" . | nindent 12 }}
            command: [tilewise-pool]
            args:
              - {{ quote .Values.pool.ranksPerPod }}
              - /etc/tilewise/pool/ssh
              - --gateway={{ $name }}-link:7411
              - --link-secret-file=/etc/tilewise/pool/link
              - --start-timeout={{ .Values.startTimeoutSeconds }}
              - --device={{ .Values.pool.device }}
              {{- range .Values.pool.args }}
              - {{ quote . }}
              {{- end }}
            env: {{ toJson .Values.pool.env }}
            resources: {{ toJson $resources }}
            volumeMounts:
              - {name: shm, mountPath: /dev/shm}
              - {name: tmp, mountPath: /tmp}
              - {name: pool, mountPath: /etc/tilewise/pool, readOnly: true}
        volumes:
          - name: shm
            emptyDir: {medium: Memory, sizeLimit: {{ .Values.pool.sharedMemory }}}
          - name: tmp
            emptyDir: {}
          - name: pool
            secret: {secretName: {{ include "tilewise.poolSecret" . | quote }}}
