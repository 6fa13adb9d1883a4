#!/usr/bin/env python3
"""A shop's client, with three mistakes for `retryd explore` to find. shop_mended.py has none."""
import sys
import urllib.error
import urllib.request


def call(path: str, data: bytes | None = None) -> None:
    urllib.request.urlopen(sys.argv[1] + path, data, timeout=10).read()


# No retry at all.
call("/catalog")

# It retries after a 503, but not after a lost connection.
for item in 17, 42:
    try:
        call(f"/items/{item}")
    except urllib.error.HTTPError:
        call(f"/items/{item}")

# It orders again with no key, although the first order may have arrived.
try:
    call("/orders", b"item=42")
except OSError:
    call("/orders", b"item=42")
