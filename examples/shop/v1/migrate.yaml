# A hook: it runs to its end before the rest of the release. What it needs, the database, goes first.
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    planrun.dev/hook: pre-install, pre-upgrade
    planrun.dev/after: StatefulSet/database, Service/database
    planrun.dev/cleanup: before-creation, failed
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations:
        testbed/after: 1s
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: busybox:stable
          command:
            - sh
            - -ec
            - |
              # A Service's address can lag a moment behind its pod.
              for try in $(seq 30); do nc -w 1 database 8080 </dev/null && break; sleep 1; done
              echo "creating table products"
              wget -qO /dev/null --post-data "tea, coffee, cocoa" http://database:8080/cgi-bin/table/products
