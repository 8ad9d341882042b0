# Needs no key and no database: the model and the providers are simulated, and PostgreSQL is one pod.
demo: true
database:
  trial: {enabled: true}
everyRole:
  resources:
    requests: {cpu: 50m, memory: 64Mi}
