{{- with .Values.ingress }}
{{- if .enabled }}
{{- $defaults := dict
  "nginx.ingress.kubernetes.io/proxy-buffering" "off"
  "nginx.ingress.kubernetes.io/proxy-read-timeout" "3600"
  "nginx.ingress.kubernetes.io/proxy-body-size" "32m"
  "nginx.ingress.kubernetes.io/backend-protocol" (include "caravan.scheme" $ | upper) }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "caravan.metadata" (list $ "gateway") | nindent 2 }}
  annotations: {{- mergeOverwrite $defaults .annotations | toYaml | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ required "ingress.host is needed with ingress.enabled" .host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "caravan.name" (list $ "gateway") }}, port: {name: http}}
{{- end }}
{{- end }}
