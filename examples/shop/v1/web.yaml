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
          command: [httpd, -f, -p, "8080", -h, /site, -c, /site/httpd.conf]
          readinessProbe: {httpGet: {path: /, port: 8080}, periodSeconds: 1}
          volumeMounts: [{name: site, mountPath: /site}]
      volumes: [{name: site, configMap: {name: web}}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  httpd.conf: |
    P:/api/:api:8080/
  index.html: |
    <h1>Shop</h1>
    <iframe src="api/products" title="Products"></iframe>
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports: [{port: 8080}]
