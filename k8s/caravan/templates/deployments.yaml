{{- range $role := include "caravan.roles" . | splitList " " }}
{{- $it := list $ $role }}
{{- $settings := include "caravan.settings" $it | fromYaml }}
{{- $project := include "caravan.projectVolume" $ }}
{{- $scheme := include "caravan.scheme" $ | upper }}
{{- $autoscales := and $settings.autoscaling.enabled (gt (int $settings.replicas) 0) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "caravan.metadata" $it | nindent 2 }}
spec:
  {{- if not $autoscales }}
  replicas: {{ $settings.replicas }}
  {{- end }}
  minReadySeconds: {{ $settings.minReadySeconds }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {{- include "caravan.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{- include "caravan.selector" $it | nindent 8 }}
      # A role reads the project when it starts, so a change to it must replace the pods.
      annotations: {{ dict "checksum/project" (toJson $.Values.project.files | sha256sum) | merge $settings.podAnnotations | toJson }}
    spec:
      {{- include "caravan.pod" (list $ 65532) | nindent 6 }}
      {{- include "caravan.placement" $settings | nindent 6 }}
      # A claimed tool call is allowed to finish, and by default may take 60 s.
      terminationGracePeriodSeconds: 90
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "caravan.selector" $it | nindent 14 }}
        {{- end }}
      containers:
        - name: {{ $role }}
          {{- include "caravan.container" $ | nindent 10 }}
          args:
            - serve
            - {{ $role }}
            - --listen=0.0.0.0:8080
            - {{ print "--project=" (empty $project | ternary $.Values.project.app "/project") | quote }}
            {{- if $.Values.demo }}
            - --simulators=http://{{ include "caravan.name" (list $ "simulators") }}:8080
            {{- end }}
          env: {{- include "caravan.env" $it | nindent 12 }}
          {{- with $settings.secrets }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 3
            timeoutSeconds: 4
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # Proxies go on sending new connections for a moment after a pod is deleted.
            preStop: {sleep: {seconds: 5}}
          resources: {{ toJson $settings.resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $project }}
            - {name: project, mountPath: /project, readOnly: true}
            {{- end }}
            {{- if $.Values.tls.enabled }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- range $settings.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
        {{- with $project }}{{ nindent 8 . }}{{ end }}
        {{- if $.Values.tls.enabled }}
        - name: tls
          secret: {secretName: {{ include "caravan.tlsSecret" $ | quote }}, defaultMode: 0440}
        {{- end }}
        {{- range $settings.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "caravan.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "caravan.selector" $it | nindent 6 }}
{{- if $autoscales }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "caravan.metadata" $it | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "caravan.name" $it }}}
  minReplicas: {{ $settings.replicas }}
  maxReplicas: {{ max $settings.replicas $settings.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $settings.autoscaling.cpuPercent }}}
{{- end }}
{{- end }}
