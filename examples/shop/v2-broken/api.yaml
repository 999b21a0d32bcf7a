# Serves /prices from the database, so it is ready only if the migration has run.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api, version: v2}
      annotations:
        testbed/after: 1s
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: api
          image: busybox:stable
          command:
            - sh
            - -ec
            - |
              echo "P:/:database:8080/cgi-bin/table/" >/tmp/httpd.conf
              exec httpd -f -p 8080 -c /tmp/httpd.conf
          readinessProbe: {httpGet: {path: /prices, port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector: {app: api}
  ports: [{port: 8080}]
