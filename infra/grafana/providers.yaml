apiVersion: 1
providers:
  - {name: Caravan, folder: Caravan, type: file, options: {path: /dashboards}}
