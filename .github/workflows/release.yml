name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: The tag is the workspace's version
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml

  packages:
    needs: version
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
          - {runner: macos-15, target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: {node-version: 24}
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools
      - run: rustup default 1.95 && rustup target add ${{ matrix.target }}
      - run: cargo xtask dist --target ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/packages/*

  publish:
    needs: packages
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - name: Push the image
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          docker build -f infra/image/Dockerfile -t "$image" .
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$image"
      - uses: actions/download-artifact@v4
        with: {path: packages, merge-multiple: true}
      - name: Draft the release
        working-directory: packages
        run: |
          helm package ../k8s/caravan
          sha256sum -- * >../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes -- * ../SHA256SUMS
