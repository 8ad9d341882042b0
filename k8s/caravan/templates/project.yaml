{{- with .Values.project.files }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "caravan.metadata" (list $ "project") | nindent 2 }}
data:
  {{- range $path, $text := . }}
  {{ include "caravan.fileKey" $path }}: {{ toJson $text }}
  {{- end }}
{{- end }}
