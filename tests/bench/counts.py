"""What does not depend on the machine's load: instructions and locks for a small GET. Also the time of a start."""
import os
import re
import socket
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lab.lab import Lab
from lab.origin import answer
from lab.proxy import BINARY
from lab.wire import Wire, eventually

HEADERS = {"User-Agent": "app/1.0", "Accept": "*/*", "Accept-Encoding": "gzip"}
FEW, MANY = 1500, 3500  # both past the filling of the history


def totals(requests, log):
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        origin = lab.origin(answer(200, bytes(1024), {"Server": "o", "Content-Type": "text/plain", "ETag": '"1"'}))
        profile, output = lab.scratch("callgrind"), lab.scratch("stderr")
        with output.open("wb") as stderr, subprocess.Popen([
                "valgrind", "--tool=callgrind", "--compress-strings=no", f"--callgrind-out-file={profile}", BINARY,
                "-c", "/dev/null", "--set=proxy.listen=127.0.0.1:0", "--set=admin.listen=off",
                f"--set=log.access={log}"], stdout=stderr, stderr=stderr, env=lab.env) as process:
            try:
                port = eventually(lambda: re.search(r"listens on \S+:(\d+)", output.read_text()), 60)[1]
                wire = Wire(socket.create_connection(("127.0.0.1", int(port))), origin.url, origin.authority)
                for _ in range(requests):
                    assert wire.request("GET", "/items/7", HEADERS).response().status == 200
                wire.close()
            finally:
                process.terminate()
        text = profile.read_text()
        return (int(re.search(r"^(?:totals|summary): (\d+)", text, re.M)[1]),
                sum(map(int, re.findall(r"^cfn=pthread_mutex_lock.*\ncalls=(\d+)", text, re.M))))


def instructions():
    print("| Access log | Instructions | Locks |\n|---|---|---|")
    for log in "off", "stderr":
        count, locks = ((many - few) / (MANY - FEW) for many, few in zip(totals(MANY, log), totals(FEW, log)))
        print(f"| {log} | {count:,.0f} | {locks:.1f} |")


def start():
    system = ssl.get_default_verify_paths().cafile
    variables = "SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT".split()
    print("| `run --intercept -- true`, with | Median of 21, ms |\n|---|---|")
    ways = {"no CA variable": [], f"{len(variables)} CA variables": variables}
    times = {title: [] for title in ways}
    for title in [*ways] * 21:
        began = time.monotonic()
        subprocess.run([BINARY, "run", "-c", "/dev/null", "--intercept", "--", "true"], check=True,
                       capture_output=True, env={"PATH": os.environ["PATH"], **dict.fromkeys(ways[title], system)})
        times[title].append(time.monotonic() - began)
    for title in ways:
        print(f"| {title} | {statistics.median(times[title]) * 1000:.0f} |")


{"instructions": instructions, "start": start}[sys.argv[1]]()
