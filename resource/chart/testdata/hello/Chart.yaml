apiVersion: v2
name: hello
version: 1.0.0
