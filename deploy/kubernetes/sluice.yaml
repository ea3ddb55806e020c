# A three-node cluster, for Kubernetes 1.30 or later. It needs your image, and a
# Secret named sluice: see docs/deploying.md.

# What clients connect to. Any node answers for any key.
apiVersion: v1
kind: Service
metadata:
  name: sluice
  labels: {app.kubernetes.io/name: sluice}
spec:
  selector: {app.kubernetes.io/name: sluice}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
    - {name: http, port: 9379, targetPort: http}
---
# How nodes find each other.
apiVersion: v1
kind: Service
metadata:
  name: sluice-peers
  labels: {app.kubernetes.io/name: sluice}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a node is not ready until it has joined
  selector: {app.kubernetes.io/name: sluice}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
# A shard has one standby copy, so one node at a time may go.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sluice
  labels: {app.kubernetes.io/name: sluice}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: sluice}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sluice
  labels: {app.kubernetes.io/name: sluice}
spec:
  replicas: 3
  serviceName: sluice-peers
  podManagementPolicy: Parallel # after a full stop, each node waits for the others
  minReadySeconds: 15 # shards move back to an updated node before the next one goes
  selector:
    matchLabels: {app.kubernetes.io/name: sluice}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sluice}
    spec:
      # 5 s of preStop, up to 20 s to hand off, 5 s for connections, then the last save.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      affinity:
        podAntiAffinity:
          # A shard and its standby must not share a machine.
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: sluice}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: sluice}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sluice
          image: registry.example/sluice:TAG
          args:
            - --bind=0.0.0.0
            - --http=0.0.0.0:9379
            - --dir=/data
            - --advertise=$(POD_IP)
            - --join=sluice-peers
            - --password-file=/etc/sluice/secrets/password
            - --cluster-secret-file=/etc/sluice/secrets/cluster-secret
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: redis, containerPort: 6379}
            - {name: http, containerPort: 9379}
            - {name: gossip-tcp, containerPort: 16379}
            - {name: gossip-udp, containerPort: 16379, protocol: UDP}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            preStop:
              sleep: {seconds: 5} # for the Service to stop sending new connections
          resources:
            # --maxmemory defaults to half of the limit. A CPU limit would stall replies.
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            # No subPath: a changed Secret must reach the running node.
            - {name: secrets, mountPath: /etc/sluice/secrets, readOnly: true}
      volumes:
        - name: secrets
          secret:
            secretName: sluice
            defaultMode: 0440
            items:
              - {key: password, path: password}
              - {key: cluster-secret, path: cluster-secret}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 4Gi}
