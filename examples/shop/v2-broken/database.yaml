# A stand-in for a database: it stores a table with POST and returns it with GET.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: database
spec:
  serviceName: database
  selector:
    matchLabels: {app: database}
  template:
    metadata:
      labels: {app: database}
      annotations:
        testbed/after: 2s # how long the demo's simulated node takes; other clusters ignore it
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: database
          image: busybox:stable
          command: [httpd, -f, -p, "8080", -h, /server]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
          volumeMounts:
            - {name: server, mountPath: /server/cgi-bin}
            - {name: data, mountPath: /data}
      volumes:
        - {name: server, configMap: {name: database, defaultMode: 0755}}
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: database
data:
  table: |
    #!/bin/sh
    table=/data/$(basename "$PATH_INFO")
    [ "$REQUEST_METHOD" = POST ] && head -c "$CONTENT_LENGTH" >"$table"
    [ -f "$table" ] || printf 'Status: 404 No such table\r\n'
    printf 'Content-Type: text/plain\r\n\r\n'
    cat "$table"
---
apiVersion: v1
kind: Service
metadata:
  name: database
spec:
  selector: {app: database}
  ports: [{port: 8080}]
