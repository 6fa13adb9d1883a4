"""Bodies that both ends can work out from a request's number, so that neither has to store them."""
import json
import random

POOL = random.Random(0).randbytes(1 << 20)
SIZES = [0, 1, 300, 5_000, 70_000, 400_000]
WEIGHTS = [10, 10, 55, 20, 4, 1]
GRAPHQL_KINDS, GRPC_KINDS = ("query", "mutation"), ("grpc-read", "grpc-write")


def content(number, size, version=0):
    start = (number * 7919 + version * 104_729) % (len(POOL) - size)
    return POOL[start:start + size]


def grpc_message(data):
    return b"\0" + len(data).to_bytes(4, "big") + data


def pack(number, size, version):
    """As git's side band carries one."""
    data = b"PACK" + content(number, size, version)
    pieces = [data[at:at + 9000] for at in range(0, len(data), 9000)]
    return b"0008NAK\n" + b"".join(b"%04x\1%s" % (len(piece) + 5, piece) for piece in pieces) + b"0000"


def without_filler(body):
    """The packets of a pack that may be cut, but for the empty ones."""
    kept, at = [], 0
    while at < len(body):
        length = max(4, int(body[at:at + 4], 16)) if at + 4 <= len(body) else 4
        if not b"0005\1".startswith(body[at:at + length]) or body[at:at + length] == b"0000":
            kept.append(body[at:at + length])
        at += length
    return b"".join(kept)


def graphql(kind, number, size):
    """Some mutations look like a query until the very end."""
    look = {"variables": {"note": content(number, size // 2).hex()}, "query": "query Look { stock }"}
    pay = {**look, "query": "mutation Pay { pay }"}
    both = {**look, "query": "query Look { stock } mutation Pay { pay }"}
    forms = ([look, {**both, "operationName": "Look"}, [look, {"query": "{ me }"}]] if kind == "query" else
             [pay, {**both, "operationName": "Pay"}, [look, {"query": pay["query"]}]])
    return json.dumps(forms[number % len(forms)]).encode()


def upload(kind, number, size):
    if kind in GRAPHQL_KINDS:
        return graphql(kind, number, size)
    return grpc_message(content(number, size)) if kind in GRPC_KINDS else content(number, size)


def draw_size(dice):
    return dice.choices(SIZES, WEIGHTS)[0]
