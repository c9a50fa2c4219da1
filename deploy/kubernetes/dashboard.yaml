apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamtfidf-dashboard
spec:
  replicas: 1
  progressDeadlineSeconds: 900
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: streamtfidf-dashboard}
  template:
    metadata:
      labels: {app: streamtfidf-dashboard}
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
        - name: dashboard
          image: streamtfidf:0.2.0
          args: [serve]
          envFrom:
            - configMapRef: {name: streamtfidf-dashboard}
          ports:
            - {name: http, containerPort: 8080}
          # Not /readyz, or a long replay or an outage would restart the pod.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # For a million news-length documents, with room for arrays to be copied as they grow.
          resources:
            requests: {cpu: 250m, memory: 3Gi}
            limits: {memory: 4Gi}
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
          secret: {secretName: streamtfidf-dashboard, defaultMode: 0440}
        # Compiled for this node's CPU. A restarted container reuses them, and a new pod compiles again.
        - name: kernels
          emptyDir: {sizeLimit: 256Mi}
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: streamtfidf-dashboard
spec:
  selector: {app: streamtfidf-dashboard}
  ports:
    - {name: http, port: 8080, targetPort: http}
