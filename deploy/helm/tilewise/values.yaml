image:
  # Where you pushed the images. The tag defaults to VERSION-DEVICE, such as 0.1.0-cuda.
  repository: tilewise
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The Secret of type kubernetes.io/tls that the gateway serves with.
tlsSecret: tilewise-tls
# The Secret whose key `tokens` holds lines of USER TOKEN [QUOTA].
tokenSecret: tilewise-tokens
# Allows either of those to be "". Whoever reaches the Service is then trusted.
insecure: false
# A Secret with the keys `link` and `ssh`, in place of the one that the chart generates.
poolSecret: ""

# How long the gateway and the ranks wait for one another, scheduling and image pulls included.
startTimeoutSeconds: 900

gateway:
  serviceType: ClusterIP
  storage:
    size: 100Gi
    className: ""
  resources:
    requests:
      cpu: "4"
      memory: 4Gi
  # More flags for `tilewise serve`, and variables in the form that a container takes.
  args: []
  env: []
  nodeSelector: {}
  tolerations: []

pool:
  # cpu, cuda, hip or sycl. But for cpu, each pod gets one GPU for each of its ranks. For hip or
  # sycl, build an image that holds the plug-in and the vendor's libraries.
  device: cuda
  pods: 1
  ranksPerPod: 1
  sharedMemory: 8Gi
  resources: {}
  # More flags for `tilewise rank`, and variables such as NCCL's.
  args: []
  env: []
  nodeSelector: {}
  tolerations: []

networkPolicy:
  enabled: true
  # The peers that may call the service, and those that may read its metrics.
  clients:
    - podSelector: {}
  monitors:
    - namespaceSelector: {}

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
