# One daemon on each node. Build the image from deploy/Dockerfile, push it, and name it below.
apiVersion: v1
kind: Namespace
metadata:
  name: memleak
  labels:
    # The host's PID namespace and these capabilities are beyond the baseline level.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: memleak
  namespace: memleak
data:
  memleak.toml: |
    [web]
    listen_address = ":19470"

    [auto]
    enabled = true

    [log]
    format = "json"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: memleak
  namespace: memleak
  labels:
    app.kubernetes.io/name: memleak
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: memleak
  template:
    metadata:
      labels:
        app.kubernetes.io/name: memleak
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - { key: kubernetes.io/arch, operator: In, values: [amd64, arm64] }
      tolerations:
        - operator: Exists
          effect: NoSchedule
      containers:
        - name: memleak
          image: memleak:0.1.0
          args: [daemon, --config, /etc/memleak/memleak.toml]
          ports:
            - name: http
              containerPort: 19470
          readinessProbe:
            httpGet: { path: /healthz, port: http }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            initialDelaySeconds: 30
            periodSeconds: 30
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 2Gi }
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            # The runtime's default profile forbids reading processes outside it.
            appArmorProfile: { type: Unconfined }
            seLinuxOptions: { type: spc_t }
            capabilities:
              drop: [ALL]
              # SYS_ADMIN joins the node's cgroup namespace, and places probes before Linux 6.6.
              # SYS_NICE lets two threads run ahead of a busy target: to read events, and to take probes out.
              # SYS_RESOURCE lifts the limit on locked memory, which BPF maps count against on Linux 5.10.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SYS_ADMIN, SYS_NICE, SYS_RESOURCE]
          volumeMounts:
            - { name: config, mountPath: /etc/memleak, readOnly: true }
            - { name: run, mountPath: /run/memleak }
            - { name: state, mountPath: /var/lib/memleak }
            - { name: cgroup, mountPath: /sys/fs/cgroup, readOnly: true }
      volumes:
        - name: config
          configMap: { name: memleak }
        - name: run
          emptyDir: {}
        - name: state
          hostPath: { path: /var/lib/memleak, type: DirectoryOrCreate }
        - name: cgroup
          hostPath: { path: /sys/fs/cgroup, type: Directory }
---
# HTTP has no authentication, so only the namespace that Prometheus runs in may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: memleak
  namespace: memleak
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: http
