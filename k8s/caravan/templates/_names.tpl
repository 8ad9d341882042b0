{{/* Most helpers take a list: the root context, then a component. */}}

{{- define "caravan.roles" }}gateway orchestrator tools conversations billing{{ end }}
{{- define "caravan.stores" }}tools conversations billing{{ end }}

{{/* The roles that each role calls. Orchestrators pass streams to each other. */}}
{{- define "caravan.calls" -}}
gateway: [orchestrator, tools, conversations, billing]
orchestrator: [orchestrator, tools, conversations, billing]
tools: [billing]
conversations: [tools, billing]
billing: []
{{- end }}

{{- define "caravan.prefix" -}}
{{ ternary .Release.Name (print .Release.Name "-caravan") (contains "caravan" .Release.Name) | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "caravan.name" }}{{ include "caravan.prefix" (first .) }}-{{ last . }}{{ end }}

{{- define "caravan.selector" -}}
app.kubernetes.io/name: caravan
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "caravan.metadata" -}}
name: {{ include "caravan.name" . }}
labels: {{- include "caravan.selector" . | nindent 2 }}
{{- end }}

{{/* A role's own values over those of every role. */}}
{{- define "caravan.settings" -}}
{{- $values := (first .).Values }}
{{- mergeOverwrite (deepCopy $values.everyRole) (get $values (last .) | default dict) | toYaml }}
{{- end }}

{{- define "caravan.scheme" }}{{ ternary "https" "http" .Values.tls.enabled }}{{ end }}
{{- define "caravan.keysSecret" }}{{ .Values.keys.secret | default (include "caravan.name" (list . "keys")) }}{{ end }}
{{- define "caravan.tlsSecret" }}{{ .Values.tls.secret | default (include "caravan.name" (list . "tls")) }}{{ end }}

{{- define "caravan.publicUrl" -}}
{{- if .Values.publicUrl }}{{ .Values.publicUrl }}
{{- else if .Values.ingress.enabled }}http{{ if .Values.ingress.tlsSecret }}s{{ end }}://{{ .Values.ingress.host }}
{{- else }}{{ include "caravan.scheme" . }}://localhost:8080
{{- end }}
{{- end }}

{{/* A ConfigMap's keys cannot hold a slash. */}}
{{- define "caravan.fileKey" }}{{ sha256sum . | trunc 8 }}-{{ regexReplaceAll "[^A-Za-z0-9.]" (base .) "-" }}{{ end }}
