# This migration misspells a table's name, and fails. The API and the shop front stay at v1,
# and the failure plan deletes the Job, as its cleanup annotation asks.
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
        testbed/outcome: fail # the demo's simulated node runs no commands, so it must be told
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
              echo "creating table prices from table prodcuts"
              rows=$(wget -qO- http://database:8080/cgi-bin/table/prodcuts)
              wget -qO /dev/null --post-data "$rows: 2 each" http://database:8080/cgi-bin/table/prices
