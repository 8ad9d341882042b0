{{- /* What is already in the cluster stands, through upgrades and after an uninstall. */}}
{{- define "caravan.kept" -}}
{{ (lookup "v1" "Secret" (first .).Release.Namespace (include "caravan.name" .)).data | default dict | toYaml }}
{{- end }}

{{- define "caravan.keptSecret" -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "caravan.metadata" . | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
{{- end }}

{{- if not .Values.keys.secret }}
{{- $kept := include "caravan.kept" (list . "keys") | fromYaml }}
---
{{ include "caravan.keptSecret" (list . "keys") }}
data:
  {{- range list "mesh" "bootstrap" "metrics" "token" "postgres" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}

{{- if and .Values.tls.enabled (not .Values.tls.secret) }}
{{- $authority := include "caravan.kept" (list . "ca") | fromYaml }}
{{- $own := include "caravan.kept" (list . "tls") | fromYaml }}
{{- if not $authority }}
  {{- $new := genCA "Caravan" 3650 }}
  {{- $authority = dict "tls.crt" (b64enc $new.Cert) "tls.key" (b64enc $new.Key) }}
  {{- $own = dict }}
{{- end }}
{{- if not $own }}
  {{- $names := list (include "caravan.prefix" .) "localhost" }}
  {{- range include "caravan.roles" . | printf "grpc %s" | splitList " " }}
    {{- $service := include "caravan.name" (list $ .) }}
    {{- $names = concat $names (list $service (printf "%s.%s.svc" $service $.Release.Namespace)) }}
  {{- end }}
  {{- $new := genSignedCert (first $names) nil $names 3650 (buildCustomCert (get $authority "tls.crt") (get $authority "tls.key")) }}
  {{- $own = dict "tls.crt" (b64enc $new.Cert) "tls.key" (b64enc $new.Key) "ca.crt" (get $authority "tls.crt") }}
{{- end }}
---
# No pod gets this. It is for signing internal clients' certificates.
{{ include "caravan.keptSecret" (list . "ca") }}
type: kubernetes.io/tls
data: {{- toYaml $authority | nindent 2 }}
---
{{ include "caravan.keptSecret" (list . "tls") }}
type: kubernetes.io/tls
data: {{- toYaml $own | nindent 2 }}
{{- end }}
