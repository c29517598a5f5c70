# Runs the server. Set the lines marked "yours", then:
#
#   kubectl create secret generic dumpscope --from-literal=token="$(openssl rand -hex 24)"
#   kubectl apply -f deploy/server.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dumpscope
spec:
  replicas: 1
  # Two pods can share an index, but a ReadWriteOnce claim would block a rolling update.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: dumpscope
  template:
    metadata:
      labels:
        app.kubernetes.io/name: dumpscope
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # There is no fsGroup, because the kubelet could change the group and mode of every dump file.
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000 # yours: the owner of the dumps
        runAsGroup: 1000 # yours
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: dumpscope # yours: the name that you pushed the image under
          env:
            - name: DUMPSCOPE_TOKEN
              valueFrom:
                secretKeyRef:
                  name: dumpscope
                  key: token
            - name: DUMPSCOPE_MEMORY
              value: 2GiB # Keep this below the memory limit.
          ports:
            - name: http
              containerPort: 8642
          # The server answers once it has listed the volume.
          startupProbe:
            httpGet:
              path: /healthz
              port: 8642
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /healthz
              port: 8642
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests:
              cpu: "2"
              memory: 3Gi
            limits:
              memory: 3Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: ["ALL"]
          volumeMounts:
            - name: dumps
              mountPath: /dumps
              readOnly: true
            - name: index
              mountPath: /index
      volumes:
        - name: dumps
          persistentVolumeClaim:
            claimName: dumps # yours
            readOnly: true
        - name: index
          persistentVolumeClaim:
            claimName: dumpscope-index # yours: writable by runAsUser
---
apiVersion: v1
kind: Service
metadata:
  name: dumpscope
spec:
  selector:
    app.kubernetes.io/name: dumpscope
  ports:
    - name: http
      port: 8642
      targetPort: http
