apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamtfidf-worker
spec:
  replicas: 2
  progressDeadlineSeconds: 900
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: streamtfidf-worker}
  template:
    metadata:
      labels: {app: streamtfidf-worker}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # A Service named streamtfidf would otherwise set STREAMTFIDF_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: streamtfidf:0.2.0
          args: [run]
          envFrom:
            - configMapRef: {name: streamtfidf-worker}
          ports:
            - {name: metrics, containerPort: 9464}
          # Not /readyz, or a long replay or an outage would restart the pod.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          # For a million news-length documents, with room for arrays to be copied as they grow.
          resources:
            requests: {cpu: "1", memory: 1536Mi}
            limits: {memory: 2560Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /etc/streamtfidf, readOnly: true}
            - {name: kernels, mountPath: /var/cache/streamtfidf}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: streamtfidf-worker, defaultMode: 0440}
        # Compiled for this node's CPU. A restarted container reuses them, and a new pod compiles again.
        - name: kernels
          emptyDir: {sizeLimit: 256Mi}
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamtfidf-worker
spec:
  maxUnavailable: 1
  # While Kafka or Redis is down no worker is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: streamtfidf-worker}
