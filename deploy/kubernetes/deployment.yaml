apiVersion: apps/v1
kind: Deployment
metadata:
  name: roadcast
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: &labels {app.kubernetes.io/name: roadcast}
  template:
    metadata:
      labels: *labels
    spec:
      # Kubernetes would otherwise set ROADCAST_PORT to the Service's address.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      initContainers:
        # The image's kernels are compiled for the CPU that built it, and Numba reads its cache
        # only where it can also write.
        - name: warm-up
          image: roadcast
          command: [sh, -ec, 'cp -R /var/cache/roadcast/. "$NUMBA_CACHE_DIR" && roadcast warm-up']
          env: &env
            # Without a database each replica would keep a store of its own, so a pod needs the key.
            - name: ROADCAST_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: roadcast, key: ROADCAST_DATABASE_URL}
            - {name: NUMBA_CACHE_DIR, value: /tmp/kernels}
          resources: &resources
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &scratch
            - {name: scratch, mountPath: /tmp}
      containers:
        - name: roadcast
          image: roadcast
          env: *env
          envFrom:
            - configMapRef: {name: roadcast}
            - secretRef: {name: roadcast}
          ports:
            - {name: http, containerPort: 8000}
          resources: *resources
          securityContext: *confined
          volumeMounts: *scratch
          # The port opens once the fleet is loaded. No probe depends on the broker or the store.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 10
          lifecycle:
            # Keep answering until the Service has stopped sending requests here.
            preStop: {exec: {command: [sleep, "5"]}}
      volumes:
        - {name: scratch, emptyDir: {}}
