{{- with .Values.serviceMonitor }}
{{- if .enabled }}
{{- $labels := merge (include "caravan.selector" (list $ "") | fromYaml) .labels }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "caravan.prefix" $ }}
  labels: {{ toJson $labels }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "caravan.selector" (list $ "") | nindent 6 }}
  endpoints:
    # Only the five roles' Services have a port of this name.
    - port: http
      scheme: {{ include "caravan.scheme" $ }}
      authorization:
        credentials: {name: {{ include "caravan.keysSecret" $ | quote }}, key: metrics}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_service_label_app_kubernetes_io_component], targetLabel: role}
      {{- if $.Values.tls.enabled }}
      {{- $secret := include "caravan.tlsSecret" $ | quote }}
      tlsConfig:
        serverName: {{ include "caravan.prefix" $ }}
        ca: {secret: {name: {{ $secret }}, key: ca.crt}}
        cert: {secret: {name: {{ $secret }}, key: tls.crt}}
        keySecret: {name: {{ $secret }}, key: tls.key}
      {{- end }}
{{- with .rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "caravan.prefix" $ }}
  labels: {{ toJson $labels }}
spec: {{- nindent 2 . }}
{{- end }}
{{- end }}
{{- end }}
