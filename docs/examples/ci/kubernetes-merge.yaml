# Gates what kubernetes-shards.yaml left on the volume. The pod's exit code is guardproof's.
apiVersion: batch/v1
kind: Job
metadata:
  name: guardproof-merge
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: merge
          image: registry.example.com/team/guardproof:latest
          env:
            - {name: REPORTS, value: /reports}
          command: [sh, -c]
          args:
            - guardproof merge "$REPORTS"/shard-*.json --baseline suites/baseline.json --html "$REPORTS/worksheet.html"
          volumeMounts:
            - {name: reports, mountPath: /reports}
      volumes:
        - name: reports
          persistentVolumeClaim: {claimName: guardproof-reports}
