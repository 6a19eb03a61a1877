image:
  # Required. Build the Dockerfile at the project's root, and push it to a registry of your own.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Keys of Secrets that exist before the chart is installed. The chart holds no secret itself.
secrets:
  databaseUrl: { name: fleetflame, key: database-url }
  # May be absent. Without Redis, each worker runs all jobs.
  redisUrl: { name: fleetflame, key: redis-url }
  adminToken: { name: fleetflame, key: admin-token }
  ingestToken: { name: fleetflame, key: ingest-token }
  readToken: { name: fleetflame, key: read-token }

# The chart needs secretName or plainText, since tokens travel between its pods.
tls:
  # A Secret with tls.crt and tls.key. With it, the services speak TLS on every port, and the daemon expects it.
  secretName: ""
  # The key of that Secret that holds the certificate's CA. Empty: the daemon trusts the public CAs.
  caKey: ca.crt
  # True installs with no certificate. Tokens and profiles are then unencrypted, unless a mesh encrypts them.
  plainText: false

servers:
  # False installs only the daemon, for a cluster that reports to another: set daemon.server too.
  enabled: true
  # For ingest, query, worker and migrations. Each flag has a variable: --window-days is FLEETFLAME_WINDOW_DAYS.
  env: []
  # For files that they need, such as the CA of Postgres.
  volumes: []
  volumeMounts: []
  nodeSelector: {}
  tolerations: []
  podAnnotations: {}
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: { drop: [ALL] }
    seccompProfile: { type: RuntimeDefault }

ingest:
  # With autoscaling, the least.
  replicas: 2
  autoscaling: { enabled: true, maxReplicas: 10, cpuPercent: 70 }
  disruptionBudget: { enabled: true, maxUnavailable: 1 }
  resources:
    requests: { cpu: 500m, memory: 1Gi }
    limits: { memory: 2Gi }
  service: { type: ClusterIP, annotations: {} }

query:
  replicas: 2
  autoscaling: { enabled: true, maxReplicas: 6, cpuPercent: 70 }
  disruptionBudget: { enabled: true, maxUnavailable: 1 }
  resources:
    requests: { cpu: "1", memory: 1536Mi }
    limits: { memory: 4Gi }
  service: { type: ClusterIP, annotations: {} }

worker:
  replicas: 1
  # Turn it on only with Redis: without, a second worker repeats the work of the first.
  autoscaling: { enabled: false, maxReplicas: 4, cpuPercent: 70 }
  disruptionBudget: { enabled: true, maxUnavailable: 1 }
  resources:
    requests: { cpu: 250m, memory: 1Gi }
    limits: { memory: 3Gi }
  service: { type: ClusterIP, annotations: {} }

migrations:
  # Without the job, the first service to start migrates.
  enabled: true
  # Above 0, the job also spreads the tables over Citus, whose coordinator the database URL must lead to. 32 suits most.
  citusShards: 0
  # The job fails after this, rather than wait for good for a Secret, an image or a lock.
  deadlineSeconds: 900
  # Laid over servers.podAnnotations. Turn a mesh's sidecar off here if it would keep the job from ending.
  podAnnotations: {}
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 512Mi }

daemon:
  enabled: true
  # HOST:PORT. Default: this release's ingest.
  server: ""
  # Which running JVMs to load the agent into. With [], it attaches to none, and drops KILL.
  attach: ["annotated=true"]
  # For the JVMs that it attaches to, such as interval=20ms.
  agentOptions: ""
  allowProbes: false
  # For every JVM that does not set them itself, such as { env: prod, cluster: eu-1 }.
  labels: {}
  env: []
  # Folders on each node. Undelivered windows wait in stateFolder, up to 1 GB.
  stateFolder: /var/lib/fleetflame
  kubeletPodsFolder: /var/lib/kubelet/pods
  resources:
    requests: { cpu: 50m, memory: 160Mi }
    limits: { memory: 384Mi }
  nodeSelector: { kubernetes.io/os: linux }
  tolerations: [{ operator: Exists }]
  # Without one, a node that is full gets no daemon.
  priorityClassName: ""
  podAnnotations: {}
  # Laid over the chart's own, such as { seLinuxOptions: { type: spc_t } }.
  securityContext: {}

# For the dashboard, the API and pushes. Links in findings lead to this host.
ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecretName: ""
  # True allows no tlsSecretName, as where a load balancer in front holds the certificate.
  plainText: false
  annotations: {}

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
