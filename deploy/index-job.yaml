# Indexes a volume, with one shard for each pod. Set the lines marked "yours", then:
#
#   kubectl apply -f deploy/index-job.yaml
#
# It needs Kubernetes 1.29 or later.
apiVersion: batch/v1
kind: Job
metadata:
  name: dumpscope-index
spec:
  completionMode: Indexed
  completions: 8 # Keep DUMPSCOPE_SHARDS equal to this.
  parallelism: 8
  backoffLimitPerIndex: 3
  podFailurePolicy:
    rules:
      # An evicted pod goes on where it stopped, and that is no failed try.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
      # The shard finished, but its log names files that it could not read. A retry would too.
      - action: FailIndex
        onExitCodes:
          operator: In
          values: [2]
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000 # yours: the owner of the dumps
        runAsGroup: 1000 # yours
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: index
          image: dumpscope # yours: the name that you pushed the image under
          args: ["index", "/dumps", "--index-dir", "/index", "--shard", "auto"]
          env:
            - name: DUMPSCOPE_SHARDS
              value: "8"
          resources:
            requests:
              cpu: "4"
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
            claimName: dumpscope-index # yours: ReadWriteMany, and shared with the server
