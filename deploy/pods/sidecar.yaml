# The same JVM with a daemon of its own, for clusters that allow no privileged DaemonSet. Needs Kubernetes 1.29.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  selector:
    matchLabels: { app: checkout }
  template:
    metadata:
      labels: { app: checkout, app.kubernetes.io/version: 2.4.0 }
      annotations:
        # Or the emptyDir would keep the cluster autoscaler from removing the node.
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: fleetflame
    spec:
      securityContext:
        runAsNonRoot: true
        # One user for both: only the JVM's user may open its spool.
        runAsUser: 65532
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - { name: fleetflame, emptyDir: {} }
        - name: fleetflame-ca
          secret: { secretName: fleetflame, items: [{ key: ca.crt, path: ca.crt }], optional: true }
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
        - name: fleetflame-daemon
          image: YOUR_REGISTRY/fleetflame:0.1.0
          # A sidecar: it is stopped after the JVM, and so delivers the last window.
          restartPolicy: Always
          args:
            - agent
            - --server=fleetflame-ingest.fleetflame.svc:4041
            # Take this out if the chart has tls.plainText.
            - --tls
            - --spool=/fleetflame/spool
            - --spool-limit=100MB
            - --wait=10s
            - --label=host=$(NODE),namespace=$(NAMESPACE),pod=$(POD),workload=checkout,container=checkout,version=$(VERSION)
          env:
            - { name: NODE, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
            - { name: NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
            - { name: POD, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: VERSION, valueFrom: { fieldRef: { fieldPath: "metadata.labels['app.kubernetes.io/version']" } } }
            # Unlike --tls-ca, this lets the daemon, and so the JVM, start while the file is missing.
            - { name: SSL_CERT_FILE, value: /etc/fleetflame/ca.crt }
            - name: FLEETFLAME_TOKEN
              # Optional, so that a missing Secret does not keep the JVM from starting.
              valueFrom: { secretKeyRef: { name: fleetflame, key: ingest-token, optional: true } }
          # The JVM waits until the daemon has claimed the spool, which a node's daemon then leaves alone.
          startupProbe:
            exec: { command: [test, -d, /fleetflame/spool/daemon] }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          resources:
            requests: { cpu: 10m, memory: 100Mi }
            limits: { memory: 256Mi }
          volumeMounts:
            - { name: fleetflame-ca, mountPath: /etc/fleetflame, readOnly: true }
            - { name: fleetflame, mountPath: /fleetflame }
          securityContext: *hardened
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
