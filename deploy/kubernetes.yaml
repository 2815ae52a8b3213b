# Needs the image `ltod`, from deploy/Dockerfile, and a secret:
#   kubectl create secret generic ltod --from-file=tokens
apiVersion: v1
kind: Service
metadata:
  name: ltod
spec:
  selector: { app: ltod }
  ports:
    - { name: grpc, port: 7464, appProtocol: kubernetes.io/h2c }
    - { name: metrics, port: 7465 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ltod
spec:
  serviceName: ltod
  # More replicas need a shared cache: set LTOD_SERVE_REMOTE_CACHE.
  replicas: 1
  selector:
    matchLabels: { app: ltod }
  template:
    metadata:
      labels: { app: ltod }
    spec:
      # Longer than --drain-timeout.
      terminationGracePeriodSeconds: 660
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        # Or each start would walk the whole store, and make its blobs writable.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: ltod
          image: ltod
          env:
            - { name: LTOD_SERVE_TOKENS, value: /run/secrets/ltod/tokens }
            - { name: LTOD_SERVE_METRICS_LISTEN, value: "0.0.0.0:7465" }
          ports:
            - { name: grpc, containerPort: 7464 }
            - { name: metrics, containerPort: 7465 }
          readinessProbe:
            grpc: { port: 7464 }
          resources:
            requests: { cpu: "8", memory: 16Gi }
            limits: { cpu: "8", memory: 16Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: store, mountPath: /var/lib/ltod }
            - { name: secrets, mountPath: /run/secrets/ltod, readOnly: true }
      volumes:
        - name: secrets
          secret: { secretName: ltod }
  volumeClaimTemplates:
    - metadata:
        name: store
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 60Gi }
