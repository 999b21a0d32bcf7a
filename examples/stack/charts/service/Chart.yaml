apiVersion: v2
name: service
description: A web server that answers with its name.
version: 1.0.0
