"""Opaque bytes through CONNECT tunnels, every one of them compared.

wrk cannot do this: retryd takes cleartext HTTP out of a tunnel, and TLS would tire the load's core first.
"""
import concurrent.futures
import random
import threading
import time
from dataclasses import dataclass

from lab.origin import Origin

from .process import require
from .proxies import Proxy
from .rounds import WARM_UP_SECONDS, Window

TUNNELS = 4
BLOCK = random.Random(5).randbytes(1 << 20)


class Source(Origin):
    """Sends BLOCK over and over to whoever connects."""
    identity = None
    http2 = False

    def __init__(self, stage):
        super().__init__([], talk=self.pour)
        self.path = stage.file("block")
        self.path.write_bytes(BLOCK)
        stage.callback(self.start().stop)

    def pour(self, wire):
        with self.path.open("rb") as file:
            while True:
                file.seek(0)
                wire.sock.sendfile(file)


@dataclass
class Streams:
    proxy: Proxy
    source: Source

    def run(self, stage):
        blocks, enough = [0] * TUNNELS, threading.Event()

        def drain(number):
            block = bytearray(len(BLOCK))
            with self.proxy.tunnel(self.source.authority) as sock, sock.makefile("rb") as reader:
                while not enough.is_set():
                    require(reader.readinto(block) == len(BLOCK) and block == BLOCK, "a tunnel's bytes were wrong")
                    blocks[number] += 1
        with concurrent.futures.ThreadPoolExecutor(TUNNELS) as pool:
            try:
                drains = [pool.submit(drain, number) for number in range(TUNNELS)]
                time.sleep(WARM_UP_SECONDS)
                window = Window(self.proxy.process, lambda: sum(blocks) * len(BLOCK) / 2**30)
                time.sleep(stage.seconds)
                run = window.close()
            finally:
                enough.set()
        for each in drains:
            each.result()
        self.proxy.process.settle()
        return run
