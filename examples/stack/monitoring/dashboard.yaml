apiVersion: example.com/v1
kind: Dashboard
metadata:
  name: store
spec:
  services: [db, cache, api, web]
