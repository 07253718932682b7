# After scripts/release:  docker build -f deploy/Dockerfile -t wecom-edge:0.1.0 .
# One image serves the appliance, the takeover and the Litestream sidecar.
FROM litestream/litestream:0.5.10 AS litestream

# The archive's helper and Tencent's library need glibc, so the base cannot be Alpine or scratch.
FROM debian:12-slim
ARG TARGETARCH=amd64
# For Litestream and the archive's library.
COPY --from=litestream /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=litestream /usr/local/bin/litestream /usr/local/bin/
COPY deploy/litestream/litestream.yml /etc/litestream.yml
COPY deploy/litestream/takeover /usr/local/bin/wecom-edge-takeover
COPY dist/wecom-edge-linux-${TARGETARCH} /usr/local/bin/wecom-edge
COPY dist/wecom-edge-archive-linux-${TARGETARCH} /usr/local/bin/wecom-edge-archive
RUN install -d -m 700 -o 10001 -g 10001 /var/lib/wecom-edge

ENV WECOM_EDGE_CONFIG=/etc/wecom-edge/wecom-edge.toml \
    WECOM_EDGE_DB=/var/lib/wecom-edge/wecom-edge.db
USER 10001:10001
VOLUME /var/lib/wecom-edge
EXPOSE 8080 9090
ENTRYPOINT ["wecom-edge"]
CMD ["serve"]
