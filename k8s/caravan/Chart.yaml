apiVersion: v2
name: caravan
description: A self-hosted backend for AI agents whose tools are MCP servers
type: application
version: 0.1.0
appVersion: 0.1.0
# For the `sleep` lifecycle action.
kubeVersion: ">=1.30.0-0"
