# To use a registry mirror, pass both as build arguments. The two must have the same glibc.
ARG RUST_IMAGE=rust:1.100-slim-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${RUST_IMAGE} AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /src
COPY . .
# The cache mounts keep the dependencies, downloaded and compiled, between builds. Cargo compares
# modification times, so without `touch` it could reuse the crates of another, newer checkout.
RUN --mount=type=cache,id=dumpscope-registry,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,id=dumpscope-target,target=/target,sharing=locked \
    find . -type f -exec touch {} + \
    && cargo build --release --locked --package dumpscope --target-dir /target \
    && cp /target/release/dumpscope /usr/local/bin/

FROM ${RUNTIME_IMAGE}
# Any user may write the index, so that the container can run as the owner of the dumps.
RUN mkdir /dumps && mkdir --mode=1777 /index
COPY --from=build /usr/local/bin/dumpscope /usr/local/bin/
ENV DUMPSCOPE_PATHS=/dumps \
    DUMPSCOPE_INDEX_DIR=/index \
    DUMPSCOPE_HOST=0.0.0.0 \
    DUMPSCOPE_PORT=8642 \
    DUMPSCOPE_LOG_FORMAT=json
USER 65534:65534
VOLUME /index
EXPOSE 8642
HEALTHCHECK --interval=30s --timeout=5s --start-period=5m \
    CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/$DUMPSCOPE_PORT && printf 'GET /healthz HTTP/1.0\\r\\n\\r\\n' >&3 && grep -qx ok <&3"]
ENTRYPOINT ["dumpscope"]
CMD ["serve"]
