{apiVersion: v1, kind: ConfigMap, metadata: {name: token}, data: {v: {{ randAlpha 16 }}, size: {{ .Values.size }} }}
