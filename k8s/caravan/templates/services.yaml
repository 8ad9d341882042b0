{{- range $role := include "caravan.roles" . | splitList " " }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "caravan.metadata" (list $ $role) | nindent 2 }}
spec:
  {{- if ne $role "gateway" }}
  # A virtual address would pin each caller's one HTTP/2 connection to one pod. Callers resolve this name once a second.
  clusterIP: None
  {{- end }}
  selector: {{- include "caravan.selector" (list $ $role) | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- end }}
---
# One address for internal clients of RunService, whichever pods come and go.
apiVersion: v1
kind: Service
metadata: {{- include "caravan.metadata" (list . "grpc") | nindent 2 }}
spec:
  selector: {{- include "caravan.selector" (list . "orchestrator") | nindent 4 }}
  ports:
    - name: grpc
      port: 8080
      targetPort: http
      {{- if not .Values.tls.enabled }}
      appProtocol: kubernetes.io/h2c
      {{- end }}
