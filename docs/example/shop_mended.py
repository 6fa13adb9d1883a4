#!/usr/bin/env python3
"""The same client as shop.py, without its mistakes."""
import random
import sys
import time
import urllib.request
import uuid


def call(path: str, data: bytes | None = None) -> None:
    headers = {"Idempotency-Key": str(uuid.uuid4())} if data else {}
    for retry in range(4):
        try:
            urllib.request.urlopen(urllib.request.Request(sys.argv[1] + path, data, headers), timeout=10).read()
            return
        except OSError:
            time.sleep(random.uniform(0, 0.1 * 2 ** retry))
    sys.exit(f"{path} keeps failing")


call("/catalog")
for item in 17, 42:
    call(f"/items/{item}")
call("/orders", b"item=42")
