apiVersion: example.planrun.dev/v1
kind: Release
metadata:
  name: hello
spec:
  manifests: |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: greeting
    data:
      text: hello
