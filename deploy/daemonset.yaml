# Set the image to where you have pushed it, then: kubectl apply -f daemonset.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: gctrace
  labels:
    # The other levels allow neither hostPID nor these capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gctrace
  namespace: gctrace
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gctrace
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gctrace
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9477"
    spec:
      hostPID: true
      # Pod names come from the node's log folders, so the agent never talks to the API server.
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
          effect: NoSchedule
      containers:
        - name: agent
          image: gctrace:0.1.0
          args: [agent, --listen, ":9477"]
          ports:
            - name: metrics
              containerPort: 9477
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - SYS_ADMIN # BPF, uprobes, and mounting the probe library for a moment
                - SYS_PTRACE # reading /proc/PID, and reaching the probe library's socket
                - SYS_CHROOT # entering a container's mount namespace
                - DAC_OVERRIDE # the diagnostics socket, which only its own user may open
                - SETUID # making the mount point as the target's user
                - SETGID
            seccompProfile:
              type: RuntimeDefault
            # The default profiles forbid mounts, and looking into other containers.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            - name: captures
              mountPath: /var/lib/gctrace
      volumes:
        - name: captures
          hostPath:
            path: /var/lib/gctrace
            type: DirectoryOrCreate
