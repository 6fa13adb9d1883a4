"""nginx as the origin, and what that shares with nginx as a proxy."""
import contextlib
import random
import socket

from lab.identity import ALL_NAMES, Identity
from lab.wire import Wire

from .process import PATIENCE
from .stage import LOAD_CORES, LOOPBACK, free_port

BODIES = {"/small": random.Random(1).randbytes(1 << 10), "/large": random.Random(2).randbytes(1 << 20)}
NO_CAP = 1_000_000_000


def command(stage, http, workers=1):
    """One worker needs no master, which would only add to the memory. Without multi_accept, a busy origin leaves a
    proxy's new connections waiting for a second."""
    temporary = "".join(f"{kind}_temp_path {stage.folder}/nginx-{kind};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    return ["nginx", "-p", stage.folder, "-c", stage.file("nginx.conf", f"""
        daemon off;
        master_process {"on" if workers > 1 else "off"};
        worker_processes {workers};
        pid {stage.file("nginx.pid")};
        error_log stderr crit;
        events {{ worker_connections 16384; multi_accept on; }}
        http {{
            {temporary}
            access_log off;
            keepalive_requests {NO_CAP};
            keepalive_timeout 1h;
            send_timeout 1h;
            {http}
        }}""")]


class NginxOrigin:
    """Serves BODIES, 64 MiB of zeros at /huge, and 503 at /unavailable."""

    def __init__(self, stage, tls=False, names=ALL_NAMES, http2=False):
        self.port, self.status_port = free_port(), free_port()
        self.authority, self.readings = f"{LOOPBACK}:{self.port}", 0
        self.http2 = http2
        files = stage.folder / f"files-{self.port}"
        files.mkdir()
        files.chmod(0o755)
        self.identity = Identity(files, names=names) if tls else None
        self.url = f"{'https' if tls else 'http'}://{self.authority}"
        for path, body in {**BODIES, "/huge": bytes(64 << 20)}.items():
            (files / path[1:]).write_bytes(body)
            (files / path[1:]).chmod(0o644)
        keys = f"ssl_certificate {self.identity.certificate}; ssl_certificate_key {self.identity.key};" if tls else ""
        stage.serve(command(stage, f"""
            open_file_cache max=16;
            default_type application/octet-stream;
            ssl_protocols TLSv1.2 TLSv1.3;
            server {{
                listen {self.authority} backlog=4096 reuseport {"ssl" if tls else ""} {"http2" if http2 else ""};
                {keys}
                root {files};
                location = /large {{ sendfile on; tcp_nopush on; }}
                location = /parked {{ client_body_timeout 1h; proxy_pass http://{LOOPBACK}:{self.status_port}; }}
                location = /unavailable {{ return 503; }}
            }}
            server {{
                listen {LOOPBACK}:{self.status_port};
                location / {{ stub_status; }}
            }}""", workers=max(1, len(LOAD_CORES) // 2)), LOAD_CORES, self.status_port)

    def requests_seen(self):
        with contextlib.closing(Wire(socket.create_connection((LOOPBACK, self.status_port), PATIENCE))) as wire:
            counters = wire.request().response().body.splitlines()[2]
        self.readings += 1
        return int(counters.split()[2]) - self.readings
