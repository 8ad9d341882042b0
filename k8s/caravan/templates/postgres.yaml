{{- with .Values.database.trial }}
{{- if .enabled }}
{{ include "caravan.single" (list $ 5432 "postgres") }}
      {{- include "caravan.pod" (list $ 999) | nindent 6 }}
      containers:
        - name: postgres
          image: {{ quote .image }}
          {{- include "caravan.confined" $ | nindent 10 }}
          command:
            - sh
            - -ec
            - |
              if [ ! -d /data/postgres ]; then
                rm -rf /data/new
                echo "$PASSWORD" | initdb /data/new --username=caravan --pwfile=/dev/stdin --auth=scram-sha-256 --encoding=UTF8
                echo "host all all all scram-sha-256" >>/data/new/pg_hba.conf
                mv /data/new /data/postgres
              fi
              chmod 700 /data/postgres
              exec postgres -D /data/postgres -c listen_addresses='*' -c unix_socket_directories= -c max_connections=300
          env: {{- include "caravan.key" (list $ "PASSWORD" "postgres") | nindent 12 }}
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=caravan, --dbname=postgres]}
            periodSeconds: 3
            timeoutSeconds: 3
          resources: {{ toJson .resources }}
          volumeMounts: [{name: data, mountPath: /data}]
      {{- if not .storage }}
      volumes: [{name: data, emptyDir: {}}]
      {{- end }}
  serviceName: {{ include "caravan.name" (list $ "postgres") }}
  {{- if .storage }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ quote .storage }}}}
  {{- end }}
{{- end }}
{{- end }}
