# retryd as a native sidecar (Kubernetes 1.29 or later): it is ready before the app starts, and
# stops after the app has. Both of its ports stay on the pod's loopback.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  selector:
    matchLabels:
      app: app
  template:
    metadata:
      labels:
        app: app
    spec:
      # For the app's own shutdown, and then proxy.drain_timeout.
      terminationGracePeriodSeconds: 45
      initContainers:
        - name: retryd
          # Build the Containerfile, and push it to your registry.
          image: registry.example.com/retryd:0.2.0
          restartPolicy: Always
          env:
            # Below the volume's sizeLimit, past which the pod is evicted.
            - {name: RETRYD_LIMITS_SPOOL_TOTAL, value: 1GiB}
            - {name: RETRYD_LOG_FORMAT, value: json}
          # An httpGet probe would come to the pod's address, where nothing listens.
          startupProbe:
            exec:
              command: [retryd, status]
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 30
          livenessProbe:
            exec:
              command: [retryd, status]
            periodSeconds: 10
            timeoutSeconds: 3
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            # retryd reads it, and takes on only what fits.
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - {name: spool, mountPath: /var/spool/retryd}
      containers:
        # Put your app here.
        - name: app
          image: docker.io/curlimages/curl:8.11.1
          command: [sh, -c, "while :; do curl -sS --head http://example.com/; sleep 60; done"]
          env:
            - {name: http_proxy, value: "http://127.0.0.1:7387"}
            - {name: https_proxy, value: "http://127.0.0.1:7387"}
            # retryd refuses the addresses of cloud metadata services.
            - name: no_proxy
              value: localhost,127.0.0.1,169.254.169.254,169.254.170.2,169.254.170.23,fd00:ec2::254,metadata.google.internal
      volumes:
        - name: spool
          emptyDir:
            sizeLimit: 2Gi
