# The shop front. To see it: kubectl port-forward service/web 8080
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    planrun.dev/after: Deployment/api
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web, version: v1}
      annotations:
        testbed/after: 1s
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: busybox:stable
          command: [httpd, -f, -p, "8080", -h, /site]
          readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1, timeoutSeconds: 5}
          volumeMounts: [{name: site, mountPath: /site/cgi-bin}]
      volumes: [{name: site, configMap: {name: web, defaultMode: 0755}}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  index.cgi: |
    #!/bin/sh
    printf 'Content-Type: text/html\r\n\r\n'
    echo "<h1>Shop</h1><p>$(wget -qO- http://api:8080/products)</p>"
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports: [{port: 8080}]
