# A JVM with no root, no shell and a read-only file system, whose windows the node's daemon collects.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  selector:
    matchLabels: { app: checkout }
  template:
    metadata:
      labels: { app: checkout }
      annotations:
        # Or the emptyDir would keep the cluster autoscaler from removing the node.
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: fleetflame
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - { name: fleetflame, emptyDir: {} }
      initContainers:
        - name: fleetflame-agent
          image: YOUR_REGISTRY/fleetflame:0.1.0
          args: [agent-path, --copy-to, /fleetflame]
          # Without these a quota refuses the pod, and a Guaranteed pod becomes Burstable.
          resources:
            requests: { cpu: 250m, memory: 128Mi }
            limits: { cpu: 250m, memory: 128Mi }
          volumeMounts:
            - { name: fleetflame, mountPath: /fleetflame }
          securityContext: &hardened
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      containers:
        - name: checkout
          image: YOUR_REGISTRY/checkout:2.4.0
          env:
            # With this, a JVM that writes a CDS archive does not start, as with -XX:+AutoCreateSharedArchive.
            # Write the archive when you build the image. See docs/daemon.md, "Class archives and checkpoints".
            # On JDK 8, use JAVA_TOOL_OPTIONS, and add what the image has in it.
            - name: JDK_JAVA_OPTIONS
              value: -agentpath:/fleetflame/libfleetflame.so=service=checkout,spool=/fleetflame/spool
            # Only OpenTelemetry's agent reads this. Add any extensions of your own, after a comma.
            - name: OTEL_JAVAAGENT_EXTENSIONS
              value: /fleetflame/fleetflame-otel.jar
          volumeMounts:
            - { name: fleetflame, mountPath: /fleetflame }
          securityContext: *hardened
