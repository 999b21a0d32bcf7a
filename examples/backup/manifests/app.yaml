apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
        - name: db
          image: busybox
          command: [sleep, "86400"]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    planrun.dev/after: StatefulSet/db
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: busybox
          command: [echo, migrated]
