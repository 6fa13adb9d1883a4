"""Our parser against h11, on generated messages. We may refuse more, but never read one differently.
A response that we tidy must also have the length that each of its lines could be taken to give.

FRAMING_CASES and FRAMING_SEED in the environment give a longer or another run.
"""
import collections
import os
import random
import re
import subprocess
from pathlib import Path

import h11
import pytest

from lab.proxy import BINARY

FRAMER = Path(BINARY).parent / "tests/fuzz/framer"
CASES = int(os.environ.get("FRAMING_CASES", 2000))
SEED = os.environ.get("FRAMING_SEED", "1")
BATCH = 5000

Reading = collections.namedtuple("Reading", "start fields content trailers rest")
Tidied = collections.namedtuple("Tidied", "start content rest")

SCRAPS = [b"\r", b"\n", b"\r\n", b"\r\n\r\n", b" ", b"\t", b"\0", b"\x0b", b"\x0c", b"\x7f", b"\x85", b"\xa0",
          b":", b";", b",", b'"', b"0", b"1", b"f", b"-", b"+", b"0x", b"_", b"0\r\n\r\n"]
ODD_LENGTHS = [b"%d", b"0%d", b"+%d", b"-%d", b"%d, 3", b"%d,", b"0x%x", b"%d.0", b"%d 1", b"1%020d", b"\t%d "]
ODD_CODINGS = [b"chunked", b"Chunked", b"gzip, chunked", b"chunked, gzip", b"chunked, chunked", b"identity",
               b",chunked", b"chunked;a=b", b'"chunked"', b"xchunked", b""]
ODD_SIZES = [b"%x ", b" %x", b"%x ;a", b"0x%x", b"+%x", b"%021x", b"1%016x", b'%x;a="\r\n"', b"%x;a\n", b"%x\r"]
PLAIN_FIELDS = [b"X-A: 1", b"x-b:", b"X-C:\t\xe9 b ", b"Connection: content-length", b"Connection: close",
                b"Content_Length: 2", b"X-Transfer-Encoding: chunked", b"Trailer: X-A"]
# A trailer of one of these names is not passed on.
HEAD_ONLY = (b"content-length", b"transfer-encoding", b"host", b"trailer", b"connection")

# Where we accept what h11 refuses, edits that keep the meaning must make it agree with us. Each is
# the messages that it is for, and a pattern whose group is to be deleted.
LENIENCIES = [
    # RFC 9112 5.1 has a proxy remove space before the colon from a response.
    ("response bodiless", rb"\n[^\s:]+([ \t]+):"),
    # RFC 9112 6.3: these have no body, whatever their fields say.
    ("bodiless", rb"(?i)(?<=\n)((?:transfer-encoding|content-length):.*\n)"),
    # RFC 9112 7.1 allows space before a chunk extension, and any number of digits.
    ("request response", rb"\n[0-9a-fA-F]+([ \t]+);"),
    ("request response", rb"\n(0+)[0-9a-fA-F]{20}"),
    # Repeated lengths are compared as numbers.
    ("request response", rb"(?i)\ncontent-length:[ \t]*(0+)\d"),
    # A trailer frames nothing, and we drop these unread.
    ("request response", rb"(?is)\n\r?\n.*\n((?:transfer-encoding|content-length):[^\n]*\n)"),
    # The target passes byte for byte.
    ("request", rb"\A\S+ \S*?([\x80-\xff])"),
]


class Generator:
    def __init__(self, kind, seed):
        self.kind, self.random = kind, random.Random(seed)
        self.pick = self.random.choice
        self.valid = self.random.random() < 0.2

    def strays(self, chance):
        return not self.valid and self.random.random() < chance

    def content(self):
        return b"".join(self.random.choices(SCRAPS + [b"GET / HTTP/1.1\r\n", b"abc"], k=self.random.randrange(1, 9)))

    def chunks(self):
        wire = b""
        for data in [self.content() for _ in range(self.random.randrange(4))] + [b""]:
            size = self.pick(ODD_SIZES if self.strays(0.08) else [b"%x", b"%03X", b"%x;a=b", b'%x;a="b c"'])
            wire += size % len(data) + b"\r\n" + (data and data + b"\r\n")
        trailers = self.random.choices(PLAIN_FIELDS + [b"Content-Length: 1"], k=self.random.randrange(2))
        return wire + b"".join(line + b"\r\n" for line in trailers) + b"\r\n"

    def start(self, version):
        if self.kind == "request":
            return [b"%s %s %s" % (self.pick([b"GET", b"POST", b"HEAD", b"M-SEARCH"]),
                                   self.pick([b"/", b"/a?b", b"http://a.test/"]), version), b"Host: a.test"]
        status = self.pick([b"200 OK"] * 6 + [b"200", b"205 ", b"503 Not now", b"100 Go", b"101 Up", b"204 ", b"304 "])
        return [version + b" " + status]

    def damage(self, wire):
        edges = [match.start() for match in re.finditer(rb"[\r\n:;]|\b", wire)]
        at = self.pick(edges) if edges and self.random.random() < 0.7 else self.random.randrange(len(wire) + 1)
        return self.pick([wire[:at] + self.pick(SCRAPS) + wire[at:], wire[:at] + self.pick(SCRAPS) + wire[at + 1:],
                          wire[:at] + wire[at + 1:], wire[:at] + wire[at + 1:], wire[:at]])

    def message(self):
        framing = self.pick(["chunked", "chunked", "length", "length", None])
        body = self.chunks() if framing == "chunked" else self.content()
        fields = self.random.choices(PLAIN_FIELDS, k=self.random.randrange(3))
        if framing:
            fields.append(b"Transfer-Encoding: chunked" if framing == "chunked" else b"Content-Length: %d" % len(body))
        if self.strays(0.15):
            fields.append(b"content-length: " + self.pick(ODD_LENGTHS) % self.pick([len(body), 3]))
        if self.strays(0.15):
            fields.append(b"transfer-encoding: " + self.pick(ODD_CODINGS))
        self.random.shuffle(fields)
        is_old = self.strays(0.05) or (framing != "chunked" and self.random.random() < 0.2)
        lines = self.start(b"HTTP/1.0" if is_old else b"HTTP/1.1") + fields + [b""]
        wire = b"".join(line + (b"\n" if self.strays(0.02) else b"\r\n") for line in lines)
        wire += body + self.pick([b"", b"GET /next HTTP/1.1\r\n\r\n"])
        while self.strays(0.45):
            wire = self.damage(wire)
        return wire


def split_fields(lines):
    pairs = (line.split(b":", 1) for line in lines.split(b"\r\n")[:-1])
    return [(name.lower(), value.strip(b" ")) for name, value in pairs]


def without(names, fields):
    return [(name, value) for name, value in fields if name not in names]


def our_readings(kind, wires):
    """For each, "refused", "short", a Reading or a Tidied."""
    feed = b"".join(b"%s %d\n%s" % (kind.encode(), len(wire), wire) for wire in wires)
    lines = subprocess.run([FRAMER], input=feed, stdout=subprocess.PIPE, check=True).stdout.decode().splitlines()
    assert len(lines) == len(wires)
    for verdict, *parts in (line.split(" ") for line in lines):
        if verdict == "whole":
            start, fields, content, trailers, rest = map(bytes.fromhex, parts)
            yield Reading(start, without(HEAD_ONLY[:2], split_fields(fields)), content, split_fields(trailers), rest)
        elif verdict == "tidied":
            yield Tidied(*map(bytes.fromhex, parts[::2]))
        else:
            yield verdict


def h11_reading(kind, wire):
    """A Reading, or None unless it finds a whole message."""
    peer = h11.Connection(h11.SERVER if kind == "request" else h11.CLIENT)
    if kind != "request":
        peer.send(h11.Request(method="HEAD" if kind == "head" else "GET", target="/",
                              headers=[("Host", "a"), ("Upgrade", "b")]))
        peer.send(h11.EndOfMessage())
    peer.receive_data(wire)
    peer.receive_data(b"")
    content, trailers = b"", []
    try:
        head = peer.next_event()
        if isinstance(head, h11.ConnectionClosed):
            return None
        if not isinstance(head, h11.InformationalResponse):
            while isinstance(event := peer.next_event(), h11.Data):
                content += event.data
            trailers = event.headers
    except h11.RemoteProtocolError:
        return None
    start = head.method + b" " + head.target if kind == "request" else b"%d" % head.status_code
    # h11 tidies the two framing fields. What they meant shows in the content and the rest.
    return Reading(start, without(HEAD_ONLY[:2], head.headers), content, without(HEAD_ONLY, trailers),
                   peer.trailing_data[0])


def rewritings(kind, wire):
    """Every mix of the edits, since a pattern can also match within the content."""
    found = [wire]
    for each in found:
        yield each
        for kinds, pattern in LENIENCIES:
            for match in re.finditer(pattern, each) if kind in kinds.split() else ():
                if (edited := each[:match.start(1)] + each[match.end(1):]) not in found:
                    found.append(edited)


def lax_chunks(wire):
    content = b""
    while True:
        line, wire = wire.split(b"\n", 1)
        size = int(line.split(b";")[0], 16)
        if not size:
            return content, re.split(rb"(?:\A|\n)\r?\n", wire, maxsplit=1)[1]
        content, (excess, wire) = content + wire[:size], wire[size:].split(b"\n", 1)
        assert excess in (b"", b"\r")


def check_tidying(kind, wire, ours):
    """Against the laxest reader, for whom a field may start after any CR, LF or NUL."""
    head, body = re.split(rb"\n\r?\n", wire.lstrip(b"\r\n"), maxsplit=1)
    lengths = b",".join(re.findall(rb"(?i)[\r\n\0]\s*content-length\s*:(.*)", head))
    if kind == "head" or re.fullmatch(rb"1..|204|304", ours.start):
        wanted = b"", body
    elif re.search(rb"(?i)[\r\n\0]\s*transfer-encoding\s*:.*chunked", head):
        wanted = lax_chunks(body)
    else:
        [length] = set(map(int, lengths.split(b","))) if lengths else [len(body)]
        wanted = body[:length], body[length:]
    assert (ours.content, ours.rest) == wanted, wire


def compare(kind, wire, ours):
    """How the two agree."""
    theirs = h11_reading(kind, wire)
    if ours == "refused":
        return "stricter" if theirs else "neither"
    if ours == "short":
        assert theirs is None, wire
        return "neither"
    if isinstance(ours, Tidied):
        assert kind != "request" and (not theirs or ours == (theirs.start, theirs.content, theirs.rest)), wire
        check_tidying(kind, wire, ours)
        return "tidied"
    if theirs:
        assert ours == theirs, wire
        return "same"
    wanted = ours._replace(start=re.sub(rb"[\x80-\xff]", b"", ours.start))
    is_bodiless = kind == "head" or re.fullmatch(rb"1..|204|304", ours.start)
    assert any(h11_reading(kind, edited) == wanted
               for edited in rewritings("bodiless" if is_bodiless else kind, wire)), wire
    return "lenient"


@pytest.mark.skipif(not FRAMER.exists(), reason="needs a build with RETRYD_TESTS=ON")
@pytest.mark.parametrize("kind", ["request", "response", "head"])
def test_messages_are_framed_as_h11_frames_them(kind):
    tally = collections.Counter()
    for first in range(0, CASES, BATCH):
        generators = [Generator(kind, f"{SEED} {kind} {n}") for n in range(first, min(first + BATCH, CASES))]
        wires = [generator.message() for generator in generators]
        for generator, wire, ours in zip(generators, wires, our_readings(kind, wires)):
            outcome = compare(kind, wire, ours)
            assert outcome == "same" or not generator.valid, wire
            tally[outcome] += 1
    print(kind, dict(tally))
    # Or else the generator has stopped reaching both sides of the line.
    assert tally["same"] > CASES / 3 and tally["neither"] > CASES / 10 and tally["stricter"] > 0
    assert kind == "request" or tally["tidied"] > CASES / 50
