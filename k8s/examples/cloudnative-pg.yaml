# For the CloudNativePG operator, in Caravan's namespace. It writes the URL to the Secret caravan-db-app, under `uri`.
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: caravan-db
spec:
  instances: 3
  storage: {size: 50Gi}
  postgresql:
    # A failover to a replica that lags would forget claimed tool calls, which could then be sent twice.
    synchronous: {method: any, number: 1}
    parameters: {max_connections: "300"}
  bootstrap:
    initdb: {database: caravan, owner: caravan}
