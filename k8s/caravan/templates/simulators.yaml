{{- if .Values.demo }}
{{ include "caravan.single" (list . 8080 "simulators") }}
      {{- include "caravan.pod" (list . 65532) | nindent 6 }}
      containers:
        - name: simulators
          {{- include "caravan.container" . | nindent 10 }}
          args: [simulate, --listen=0.0.0.0:8080]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2}
          resources: {{ toJson .Values.everyRole.resources }}
{{- end }}
