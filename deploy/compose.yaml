# retryd beside one app: docker compose -f deploy/compose.yaml up --build
name: retryd-example

services:
  retryd:
    build:
      context: ..
      dockerfile: Containerfile
    # A base URL, for an app that knows no proxy or speaks HTTPS: it calls http://retryd:9001/.
    command:
      - --set=listener api.listen=0.0.0.0:9001
      - --set=listener api.upstream=https://example.com
      - --set=listener api.names=retryd
    environment:
      # No port is published, so only this project's network can connect. Sharing the app's
      # loopback would be simpler, but a restart of one container would then cut off the other.
      RETRYD_PROXY_LISTEN: 0.0.0.0:7387
      RETRYD_PROXY_ALLOW_CLIENTS: 127.0.0.0/8, 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16
      RETRYD_LIMITS_SPOOL_TOTAL: 1GiB
      RETRYD_LOG_FORMAT: json
    healthcheck:
      test: [CMD, retryd, status]
      interval: 5s
      timeout: 3s
    restart: unless-stopped
    # retryd reads both, and takes on only what fits.
    mem_limit: 256m
    ulimits:
      nofile: 16384
    # Longer than proxy.drain_timeout.
    stop_grace_period: 15s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes:
      - spool:/var/spool/retryd

  # Put your app here.
  app:
    image: docker.io/curlimages/curl:8.11.1
    command: [--silent, --show-error, --head, "http://example.com/"]
    environment:
      http_proxy: http://retryd:7387
      https_proxy: http://retryd:7387
      # retryd refuses its own ports, and the addresses of cloud metadata services.
      no_proxy: localhost,127.0.0.1,retryd,169.254.169.254,169.254.170.2,169.254.170.23,fd00:ec2::254,metadata.google.internal
    depends_on:
      retryd:
        condition: service_healthy

volumes:
  spool:
