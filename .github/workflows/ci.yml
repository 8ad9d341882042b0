name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: {node-version: 24}
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run

  advisories:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: EmbarkStudios/cargo-deny-action@v2
        with: {command: check advisories}

  cluster:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: helm/kind-action@v1
        with: {cluster_name: caravan}
      - run: rustup default 1.95
      - run: docker build -f infra/image/Dockerfile -t localhost/caravan:ci .
      - run: kind load docker-image localhost/caravan:ci --name caravan
      - run: KUBECONFIG=~/.kube/config cargo xtask cluster-test --set image.tag=ci
