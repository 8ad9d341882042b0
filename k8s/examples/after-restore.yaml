# Run it on a database that was restored by other means than `caravan restore`, before any role can reach it.
# Set the image to the one that is installed, and the Secret to the restored database's.
apiVersion: batch/v1
kind: Job
metadata:
  name: caravan-after-restore
spec:
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: restore
          image: localhost/caravan:0.1.0
          args: [restore, --in-place]
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: {name: caravan-database, key: uri}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
