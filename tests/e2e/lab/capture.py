"""Programs under `retryd run --capture`. In them, distant() fills a server's backlog, so that it stands in for a host
whose answer to a SYN takes a while."""
import sys
import textwrap

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
PRELUDE = """import errno, os, select, signal, socket, ssl, struct, sys, threading
def distant():
    server = socket.create_server(("127.0.0.1", 0), backlog=0)
    return server, server.getsockname(), socket.create_connection(server.getsockname())
"""


def captured(lab, *command, options=(), env=None):
    result = lab.retryd("run", "--capture", "--set=retry.base_delay=10ms", *options, "--", *command,
                        env={"SSL_CERT_FILE": str(lab.identity.certificate), **(env or {})})
    assert result.returncode == 0, result.stderr
    return result


def python(lab, program, *options):
    return captured(lab, sys.executable, "-c", PRELUDE + textwrap.dedent(program),
                    options=("--own-servers", *options)).stdout.split()
