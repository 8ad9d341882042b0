{{/* For the one-pod extras. It takes the root context, a port and the component, and ends inside the pod's `spec`. */}}
{{- define "caravan.single" -}}
{{- $it := list (first .) (last .) -}}
apiVersion: v1
kind: Service
metadata: {{- include "caravan.metadata" $it | nindent 2 }}
spec:
  selector: {{- include "caravan.selector" $it | nindent 4 }}
  ports: [{port: {{ index . 1 }}}]
---
apiVersion: apps/v1
kind: {{ eq (last .) "postgres" | ternary "StatefulSet" "Deployment" }}
metadata: {{- include "caravan.metadata" $it | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "caravan.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{- include "caravan.selector" $it | nindent 8 }}
    spec:
      {{- include "caravan.placement" (first .).Values.everyRole | nindent 6 }}
{{- end }}
