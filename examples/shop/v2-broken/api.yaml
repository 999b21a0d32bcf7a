# Loads the table prices and serves it, so it turns ready only if the migration has run.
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
              mkdir -p /tmp/api && cd /tmp/api
              until wget -q http://database:8080/cgi-bin/table/prices; do sleep 1; done
              exec httpd -f -p 8080
          readinessProbe: {httpGet: {path: /prices, port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector: {app: api}
  ports: [{port: 8080}]
