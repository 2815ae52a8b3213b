# From the repository's root:
#   docker build -f deploy/Dockerfile --target server -t ltod .
#   docker build -f deploy/Dockerfile --target worker -t ltod-worker .

FROM debian:12-slim AS llvm
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates lld-22 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/ltod ltod

FROM rust:1.95-bookworm AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends llvm-22-dev libpolly-22-dev libzstd-dev zlib1g-dev
WORKDIR /src
COPY . .
RUN cargo build --locked --release --package ltod --package ltod-client

FROM debian:12-slim AS buildbox
COPY deploy/private-apt.sh /deploy/
COPY deploy/farm/install-buildbox.sh /deploy/farm/
RUN apt-get update && /deploy/farm/install-buildbox.sh /opt/buildbox

# A BuildBox worker. It has the server's ltod and LLVM, for --remote-program.
FROM llvm AS worker
COPY --from=build /src/target/release/ltod /usr/local/bin/
COPY --from=buildbox /opt/buildbox /opt/buildbox
COPY deploy/farm/worker.sh /usr/local/bin/
ENV PATH=/opt/buildbox/bin:$PATH
USER 10001
ENTRYPOINT ["worker.sh"]

FROM python:3.12-slim AS buildgrid
RUN pip install --no-cache-dir 'buildgrid[database]==0.8.16'
COPY deploy/farm/buildgrid.yml /etc/
CMD ["sh", "-c", "bgd migrate apply \"$BUILDGRID_DATABASE\" && exec bgd server start /etc/buildgrid.yml"]

FROM llvm AS server
COPY --from=build /src/target/release/ltod /src/target/release/ltoctl /usr/local/bin/
COPY deploy/ltod.toml /etc/ltod/
USER 10001
VOLUME /var/lib/ltod
EXPOSE 7464 7465
ENTRYPOINT ["ltod", "serve", "--config", "/etc/ltod/ltod.toml"]
