package main

import "fmt"

// appsChart renders the objects of [apps] with what makes public charts costly:
// helpers, tpl, checksums, a schema, capabilities, and a random value that lookup keeps.
func appsChart(count int) func(int) map[string]string {
	return func(version int) map[string]string {
		return map[string]string{
			"Chart.yaml":         "apiVersion: v2\nname: app\nversion: 1.0.0\n",
			"values.yaml":        fmt.Sprintf("count: %d\nversion: %d\nimage: %s\nlabels: {part-of: '{{ .Release.Name }}'}\n", count, version, image),
			"values.schema.json": `{"type": "object", "required": ["count"], "properties": {"count": {"type": "integer"}}}`,
			"templates/_helpers.tpl": `{{ define "metadata" -}}
metadata:
  name: {{ .name }}
  labels:
    helm.sh/chart: {{ .root.Chart.Name }}-{{ .root.Chart.Version }}
    {{- tpl (toYaml .root.Values.labels) .root | nindent 4 }}
{{- end }}`,
			"templates/token.yaml": `{{ $old := lookup "v1" "Secret" .Release.Namespace "token" -}}
apiVersion: v1
kind: Secret
{{ include "metadata" (dict "name" "token" "root" .) }}
data: {token: {{ dig "data" "token" (randAlphaNum 24 | b64enc) $old }}}
`,
			"templates/apps.yaml": `{{ range until (int .Values.count) }}
{{- $name := print "app" . }}{{ $metadata := include "metadata" (dict "name" $name "root" $) }}
---
apiVersion: v1
kind: ServiceAccount
{{ $metadata }}
---
apiVersion: v1
kind: ConfigMap
{{ $metadata }}
data: {A: "1"}
---
apiVersion: v1
kind: Secret
{{ $metadata }}
data: {B: {{ b64enc "2" }}}
---
apiVersion: v1
kind: Service
{{ $metadata }}
spec: {selector: {app: {{ $name }}}, ports: [{port: 80}]}
---
apiVersion: {{ $.Capabilities.APIVersions.Has "apps/v1/Deployment" | ternary "apps/v1" "extensions/v1beta1" }}
kind: Deployment
{{ $metadata }}
spec:
  replicas: 1
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata:
      labels: {app: {{ $name }}}
      annotations: {checksum/config: {{ sha256sum $metadata | quote }}}
    spec:
      serviceAccountName: {{ $name }}
      containers:
      - name: main
        image: {{ $.Values.image }}
        readinessProbe: {tcpSocket: {port: 80}}
        envFrom: [{configMapRef: {name: {{ $name }}}}, {secretRef: {name: {{ $name }}}}]
        env: [{name: VERSION, value: "{{ $.Values.version }}"}]
{{ end }}`,
		}
	}
}
