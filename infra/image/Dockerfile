# From the repository's root: docker build -f infra/image/Dockerfile -t localhost/caravan:0.1.0 .

FROM docker.io/library/node:24-bookworm-slim AS node

FROM docker.io/library/rust:1.95-bookworm AS build
# Node builds the web app that the gateway embeds.
COPY --from=node /usr/local /usr/local
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/source/target --mount=type=cache,target=/usr/local/cargo/registry \
    cargo rustc --locked --profile dist --bin caravan -- -C target-feature=+crt-static \
    && apt-get update -qq \
    && infra/image/rootfs.sh target/dist/caravan /rootfs

# `cargo xtask image` supplies this stage from outside, and so pulls no image.
FROM scratch AS rootfs
COPY --from=build /rootfs /

FROM scratch
COPY --from=rootfs / /
COPY --from=rootfs --chown=65532:65532 /var/empty /data
ENV PATH=/usr/local/bin:/usr/bin:/bin HOME=/tmp CARAVAN_DATA_DIR=/data
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/sbin/tini", "--", "caravan"]
CMD ["up", "--listen", "0.0.0.0:8080"]
