# Kubernetes 1.29 or later. docs/operations.md says how to make the two secrets.
apiVersion: v1
kind: Service
metadata:
  name: wecom-edge
spec:
  selector: { app: wecom-edge }
  ports:
    - { name: public, port: 8080, targetPort: public }
---
# The admin port has its own Service, so that exposing the public one cannot expose it too.
apiVersion: v1
kind: Service
metadata:
  name: wecom-edge-admin
spec:
  clusterIP: None
  selector: { app: wecom-edge }
  ports:
    - { name: admin, port: 9090, targetPort: admin }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: wecom-edge
spec:
  # Never run more than one: two would answer twice and overwrite each other's replica.
  replicas: 1
  serviceName: wecom-edge-admin
  selector:
    matchLabels: { app: wecom-edge }
  template:
    metadata:
      labels: { app: wecom-edge }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: takeover
          image: &image wecom-edge:0.1.0
          command: [wecom-edge-takeover, --if-empty]
          envFrom: &replica
            - secretRef: { name: wecom-edge-replica }
          volumeMounts: &mounts
            - { name: data, mountPath: /var/lib/wecom-edge }
            - { name: config, mountPath: /etc/wecom-edge, readOnly: true }
            - { name: tmp, mountPath: /tmp }
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 1Gi }
        # As a sidecar, Litestream is stopped after the appliance, so it uploads the last commit.
        - name: litestream
          image: *image
          restartPolicy: Always
          command: [litestream, replicate, -config, /etc/litestream.yml]
          envFrom: *replica
          volumeMounts:
            - { name: data, mountPath: /var/lib/wecom-edge }
            - { name: tmp, mountPath: /tmp }
          securityContext: *confined
          resources:
            requests: { cpu: 20m, memory: 64Mi }
            limits: { memory: 512Mi }
      containers:
        - name: wecom-edge
          image: *image
          args: [serve, --log-json]
          ports:
            - { name: public, containerPort: 8080 }
            - { name: admin, containerPort: 9090 }
          # Starting can take long, since an upgrade copies the database before it listens.
          startupProbe:
            httpGet: { path: /ready, port: public }
            periodSeconds: 1
            failureThreshold: 900
          readinessProbe:
            httpGet: { path: /ready, port: public }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /health, port: public }
            periodSeconds: 10
            timeoutSeconds: 5
          volumeMounts: *mounts
          securityContext: *confined
          # Allow 1Gi more for the models.
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { cpu: "2", memory: 512Mi }
      volumes:
        - name: config
          secret: { secretName: wecom-edge-config, defaultMode: 288 } # 0440
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
