{{- define "caravan.peer" -}}
{"podSelector": {"matchLabels": {{ include "caravan.selector" . | fromYaml | toJson }}}}
{{- end }}

{{- define "caravan.policy" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "caravan.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "caravan.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
{{- end }}

{{- define "caravan.toDatabase" -}}
{{- if .Values.database.trial.enabled -}}
- to: [{{ include "caravan.peer" (list . "postgres") }}]
  ports: [{port: 5432}]
{{- else -}}
- to: {{ toJson .Values.networkPolicy.database }}
  ports: [{port: {{ .Values.networkPolicy.databasePort }}}]
{{- end }}
{{- end }}

{{- define "caravan.toTraceStore" -}}
{{- $url := urlParse .Values.tracing.endpoint -}}
- ports: [{port: {{ regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default (eq $url.scheme "https" | ternary 443 80) }}}]
{{- end }}

{{- /* It takes the root context, a port, and the components that may connect to it. */}}
{{- define "caravan.from" -}}
- ports: [{port: {{ index . 1 }}}]
  from:
    {{- range last . }}
    - {{ include "caravan.peer" (list (first $) .) }}
    {{- end }}
{{- end }}

{{- with $policy := .Values.networkPolicy }}
{{- if .enabled }}
{{- $calls := include "caravan.calls" $ | fromYaml }}
{{- $roles := include "caravan.roles" $ | splitList " " }}
{{- $stores := include "caravan.stores" $ | splitList " " }}
{{- $tracing := $.Values.tracing }}
# Denies the release's pods everything but DNS. The policies below make the exceptions.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "caravan.metadata" (list $ "default-deny") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "caravan.selector" (list $ "") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - to: {{ toJson .dns }}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
{{- range $role := $roles }}
{{- $settings := include "caravan.settings" (list $ $role) | fromYaml }}
---
{{ include "caravan.policy" (list $ $role) }}
  ingress:
    {{- if eq $role "gateway" }}
    - ports: [{port: 8080}]
      from: {{ toJson $policy.gatewayClients }}
    {{- else }}
    {{- $callers := list }}
    {{- range $roles }}{{ if has $role (get $calls .) }}{{ $callers = append $callers . }}{{ end }}{{ end }}
    {{- include "caravan.from" (list $ 8080 $callers) | nindent 4 }}
        {{- range $policy.grpcClients }}
        - {{ toJson . }}
        {{- end }}
    {{- end }}
    {{- if and $.Values.serviceMonitor.enabled $policy.scrapers }}
    - ports: [{port: 8080}]
      from: {{ toJson $policy.scrapers }}
    {{- end }}
  egress:
    {{- range concat (get $calls $role) ($.Values.demo | ternary (list "simulators") list) }}
    - to: [{{ include "caravan.peer" (list $ .) }}]
      ports: [{port: 8080}]
    {{- end }}
    {{- if has $role $stores }}
    {{- include "caravan.toDatabase" $ | nindent 4 }}
    {{- end }}
    {{- if $tracing.collector.enabled }}
    - to: [{{ include "caravan.peer" (list $ "collector") }}]
      ports: [{port: 4317}]
    {{- else if $tracing.endpoint }}
    {{- include "caravan.toTraceStore" $ | nindent 4 }}
    {{- end }}
    {{- if $settings.internet }}
    - ports: [{port: 443}]
      to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]}
    {{- end }}
    {{- range $settings.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
---
{{ include "caravan.policy" (list $ "migrate") }}
  egress: {{- include "caravan.toDatabase" $ | nindent 4 }}
{{- if $.Values.database.trial.enabled }}
---
{{ include "caravan.policy" (list $ "postgres") }}
  ingress: {{- include "caravan.from" (list $ 5432 (append $stores "migrate")) | nindent 4 }}
{{- end }}
{{- if $.Values.demo }}
---
{{ include "caravan.policy" (list $ "simulators") }}
  ingress: {{- include "caravan.from" (list $ 8080 $roles) | nindent 4 }}
{{- end }}
{{- if $tracing.collector.enabled }}
---
{{ include "caravan.policy" (list $ "collector") }}
  ingress: {{- include "caravan.from" (list $ 4317 $roles) | nindent 4 }}
  egress: {{- include "caravan.toTraceStore" $ | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}
