# docker build -f Containerfile -t retryd .
FROM docker.io/library/debian:12-slim AS build
COPY . /src
RUN mv "$(/src/scripts/package deb)" /retryd.deb

FROM docker.io/library/debian:12-slim
# The package knows which libraries it needs.
RUN --mount=type=bind,from=build,source=/retryd.deb,target=/tmp/retryd.deb \
    apt-get update && \
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /tmp/retryd.deb && \
    rm -rf /var/lib/apt/lists/* && \
    install -d -m 0700 -o 65532 -g 65532 /var/spool/retryd /var/lib/retryd

# With a read-only root, mount a volume on the first, and for interception on the second.
ENV TMPDIR=/var/spool/retryd
ENV STATE_DIRECTORY=/var/lib/retryd
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
# It reads the same variables as the daemon, and so finds the admin port on loopback.
HEALTHCHECK --interval=10s --timeout=3s --start-period=5s CMD ["retryd", "status"]
ENTRYPOINT ["retryd"]
