"""What --capture adds to a connection and to a build that makes none, and how many connections signals fail."""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 5
CONNECTIONS = """import socket, statistics, time
server, times = socket.create_server(("127.0.0.1", 0)), []
address = server.getsockname()
for _ in range(3000):
    with socket.socket() as client:
        began = time.perf_counter()
        client.connect(address)
        connected = time.perf_counter()
        with server.accept()[0] as served:
            client.send(b"\\0"), served.send(served.recv(1)), client.recv(1)
            times.append((connected - began, time.perf_counter() - began))
    time.sleep(0.0003)
print(*map(statistics.median, zip(*times)))"""

UNDER_SIGNALS = """import signal, socket, subprocess
signal.signal(signal.SIGCHLD, lambda *_: None)
server, failures = socket.create_server(("127.0.0.1", 0)), 0
address = server.getsockname()
for count in range(10_000):
    count % 3 or subprocess.Popen(["true"])
    try:
        with socket.create_connection(address) as client:
            client.send(b"\\0")
            with server.accept()[0] as served:
                served.recv(1)
    except OSError:
        failures += 1
print(failures)"""


def figures(prefix, program):
    output = subprocess.run([*prefix, sys.executable, "-c", program], capture_output=True, check=True).stdout
    return [float(word) for word in output.split()]


def connect(prefix):
    return [seconds * 1e6 for seconds in figures(prefix, CONNECTIONS)]


def build(prefix):
    root = Path(__file__).resolve().parents[2]
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        subprocess.run([*prefix, "cc", "-O2", "-c", "-D_GNU_SOURCE", f"-I{root}/include", *root.glob("src/http/*.c"),
                        *root.glob("src/policy/*.c")], cwd=folder, capture_output=True, check=True)
        return [(time.perf_counter() - began) * 1e3]


ways = [], [os.environ["RETRYD"], "run", "-c", "/dev/null", "--capture", "--own-servers", "--"]
rounds = [[connect(way) + build(way) + figures(way, UNDER_SIGNALS) for way in ways] for _ in range(ROUNDS)]
print("| | Directly | Captured |\n|---|---|---|")
for at, title in enumerate(["connect(), µs", "That, and a byte each way, µs", "A build, ms",
                            "Of 10,000 connect()s, with a child's signal for every third, failed"]):
    print(f"| {title} |", *(f"{statistics.median(each[way][at] for each in rounds):.0f} |" for way in (0, 1)))
