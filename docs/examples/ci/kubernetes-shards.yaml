# Runs three shards as an Indexed Job. The image holds guardproof and, in its working directory,
# the suites. The claim must be ReadWriteMany. Once this Job is complete, apply kubernetes-merge.yaml.
apiVersion: batch/v1
kind: Job
metadata:
  name: guardproof-shards
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  backoffLimit: 0 # a retry would repeat the shard's writes
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: shard
          image: registry.example.com/team/guardproof:latest
          env:
            - {name: SHARDS, value: "3"}
            - {name: REPORTS, value: /reports}
          command: [sh, -c]
          # Kubernetes counts from 0. A shard has done its job once it has written a report:
          # the verdict is the merge's to give.
          args:
            - |
              shard=$((JOB_COMPLETION_INDEX + 1))
              report="$REPORTS/shard-$shard.json"
              rm -f "$report"
              guardproof run suites/*.yaml --shard "$shard/$SHARDS" --json "$report"
              test -s "$report"
          volumeMounts:
            - {name: reports, mountPath: /reports}
      volumes:
        - name: reports
          persistentVolumeClaim: {claimName: guardproof-reports}
