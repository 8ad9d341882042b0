{{- with .Values.tracing }}
{{- if .collector.enabled }}
{{- $exporter := eq .protocol "grpc" | ternary "otlp" "otlphttp" }}
{{ include "caravan.single" (list $ 4317 "collector") }}
      {{- include "caravan.pod" (list $ 10001) | nindent 6 }}
      containers:
        - name: collector
          image: {{ quote .collector.image }}
          {{- include "caravan.confined" $ | nindent 10 }}
          args: [--config=env:CONFIG]
          env:
            - name: CONFIG
              value: |
                receivers:
                  otlp: {protocols: {grpc: {endpoint: "0.0.0.0:4317"}}}
                processors:
                  memory_limiter: {check_interval: 1s, limit_percentage: 75, spike_limit_percentage: 15}
                  batch: {}
                exporters:
                  {{ $exporter }}:
                    endpoint: {{ required "tracing.endpoint says where the collector sends traces" .endpoint | quote }}
                    tls: {insecure: {{ hasPrefix "http://" .endpoint }}}
                service:
                  pipelines:
                    traces: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [{{ $exporter }}]}
          readinessProbe: {tcpSocket: {port: 4317}}
          resources: {{ toJson .collector.resources }}
{{- end }}
{{- end }}
