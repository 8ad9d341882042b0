{{- /*
An ordinary Job and not a hook, so that a first install can bring its own database and keys. New pods stay unready until it
has finished, and the old ones serve meanwhile. A Job cannot be changed, so its name follows its content.
*/}}
{{- define "caravan.migratePod" -}}
{{ include "caravan.pod" (list . 65532) }}
{{ include "caravan.placement" .Values.everyRole }}
restartPolicy: OnFailure
containers:
  {{- $seen := dict }}
  {{- range $role := include "caravan.stores" . | splitList " " }}
  {{- $database := include "caravan.databaseUrl" (list $ $role) }}
  {{- if not (hasKey $seen $database) }}
  {{- $_ := set $seen $database true }}
  - name: migrate-{{ len $seen }}
    {{- include "caravan.container" $ | nindent 4 }}
    args: [migrate]
    env: {{- nindent 6 $database }}
    resources: {{ toJson $.Values.everyRole.resources }}
    volumeMounts: {{ toJson $.Values.everyRole.volumeMounts }}
  {{- end }}
  {{- end }}
volumes: {{ toJson .Values.everyRole.volumes }}
{{- end }}
{{- $pod := include "caravan.migratePod" . }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "caravan.name" (list . "migrate") }}-{{ print $pod .Release.Revision | sha256sum | trunc 8 }}
  labels: {{- include "caravan.selector" (list . "migrate") | nindent 4 }}
spec:
  # The database may still be starting.
  backoffLimit: 10
  template:
    metadata:
      labels: {{- include "caravan.selector" (list . "migrate") | nindent 8 }}
    spec: {{- nindent 6 $pod }}
