{{/* The `restricted` pod security level. It takes the root context and a user id. */}}
{{- define "caravan.pod" -}}
automountServiceAccountToken: false
# They would be named CARAVAN_*, like Caravan's own variables.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "caravan.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "caravan.container" -}}
image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{ include "caravan.confined" . }}
{{- end }}

{{- define "caravan.placement" -}}
nodeSelector: {{ toJson .nodeSelector }}
tolerations: {{ toJson .tolerations }}
{{- end }}

{{/* It takes the root context, a variable and a key of the keys' Secret. */}}
{{- define "caravan.key" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef: {name: {{ include "caravan.keysSecret" (first .) | quote }}, key: {{ last . }}}
{{- end }}

{{- define "caravan.databaseUrl" -}}
{{- $ := first . }}
{{- $own := (include "caravan.settings" . | fromYaml).databaseSecret }}
{{- if and $.Values.database.trial.enabled (not $own) -}}
{{ include "caravan.key" (list $ "PGPASSWORD" "postgres") }}
- name: DATABASE_URL
  value: postgres://caravan@{{ include "caravan.name" (list $ "postgres") }}/postgres
{{- else -}}
- name: DATABASE_URL
  valueFrom:
    secretKeyRef: {name: {{ $own | default $.Values.database.secret | quote }}, key: {{ quote $.Values.database.key }}}
{{- end }}
{{- end }}

{{/* A role's variables. Each secret goes only to the roles that read it. */}}
{{- define "caravan.env" -}}
{{- $ := first . }}
{{- $role := last . }}
{{- $scheme := include "caravan.scheme" $ -}}
{{ include "caravan.key" (list $ "CARAVAN_MESH_KEY" "mesh") }}
{{ include "caravan.key" (list $ "CARAVAN_METRICS_KEY" "metrics") }}
{{- if eq $role "billing" }}
{{ include "caravan.key" (list $ "CARAVAN_BOOTSTRAP_KEY" "bootstrap") }}
{{- end }}
{{- if eq $role "tools" }}
{{ include "caravan.key" (list $ "CARAVAN_TOKEN_KEY" "token") }}
{{- end }}
{{- if contains $role (include "caravan.stores" $) }}
{{ include "caravan.databaseUrl" . }}
{{- end }}
- name: POD_IP
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
- name: POD_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
{{- $plain := dict "CARAVAN_PUBLIC_URL" (include "caravan.publicUrl" $) }}
{{- range without (get (include "caravan.calls" $ | fromYaml) $role) $role }}
  {{- $_ := set $plain (printf "CARAVAN_%s_URL" (upper .)) (printf "%s://%s:8080" $scheme (include "caravan.name" (list $ .))) }}
{{- end }}
{{- if eq $role "orchestrator" }}
  {{- $_ := set $plain "CARAVAN_ADVERTISE_URL" (print $scheme "://$(POD_IP):8080") }}
{{- end }}
{{- if $.Values.tls.enabled }}
  {{- $_ := merge $plain (dict "CARAVAN_TLS_CERT" "/tls/tls.crt" "CARAVAN_TLS_KEY" "/tls/tls.key" "CARAVAN_TLS_CA" "/tls/ca.crt") }}
  {{- $_ := set $plain "CARAVAN_TLS_SERVER_NAME" (include "caravan.prefix" $) }}
  {{- if ne $role "gateway" }}{{ $_ := set $plain "CARAVAN_TLS_CLIENT_CA" "/tls/ca.crt" }}{{ end }}
{{- end }}
{{- with $.Values.tracing }}
  {{- if .endpoint }}
    {{- $collector := printf "http://%s:4317" (include "caravan.name" (list $ "collector")) }}
    {{- $_ := set $plain "OTEL_EXPORTER_OTLP_ENDPOINT" (ternary $collector .endpoint .collector.enabled) }}
    {{- $_ := set $plain "OTEL_EXPORTER_OTLP_PROTOCOL" (ternary "grpc" .protocol .collector.enabled) }}
    {{- $_ := set $plain "OTEL_RESOURCE_ATTRIBUTES" (print "k8s.pod.name=$(POD_NAME),k8s.namespace.name=" $.Release.Namespace) }}
  {{- end }}
{{- end }}
{{- range $name, $value := mergeOverwrite $plain (include "caravan.settings" . | fromYaml).env }}
- name: {{ quote $name }}
  {{- /* As JSON, a large number keeps its digits. */}}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
{{- end }}
{{- end }}

{{/* Empty for a built-in app, or a folder in the image. */}}
{{- define "caravan.projectVolume" -}}
{{- with .Values.project }}
{{- if and .files .configMap }}{{ fail "set project.files or project.configMap, not both" }}{{ end }}
{{- if or .files .configMap -}}
- name: project
  configMap:
    name: {{ .configMap | default (include "caravan.name" (list $ "project")) | quote }}
    # Hooks are programs.
    defaultMode: 0555
    items:
      {{- range $path, $_ := .files }}
      - {key: {{ include "caravan.fileKey" $path }}, path: {{ quote $path }}}
      {{- end }}
      {{- range $key, $path := .paths }}
      - {key: {{ quote $key }}, path: {{ quote $path }}}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
