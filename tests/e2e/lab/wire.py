"""HTTP/1 on a socket, byte by byte, so that a test sees exactly what was sent."""
import fcntl
import functools
import socket
import ssl
import struct
import termios
import time
from pathlib import Path

PATIENCE = 20


def eventually(check, seconds=PATIENCE):
    """Waits until check() gives something true, and returns that."""
    give_up = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < give_up, "the condition never became true"
        time.sleep(0.005)
    return value


def encode(text):
    return text.encode("latin-1") if isinstance(text, str) else text


def header_lines(headers):
    pairs = headers.items() if isinstance(headers, dict) else headers or ()
    return "".join(f"{name}: {value}\r\n" for name, value in pairs)


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


@functools.lru_cache
def client_context(certificates, alpn):
    context = ssl.create_default_context(cadata=certificates)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    context.set_alpn_protocols(alpn)
    return context


class Message:
    def __init__(self, start, headers):
        self.start, self.headers = start, headers
        self.body, self.trailers, self.interim = b"", [], []
        self.whole = True
        self.time = time.monotonic()

    def values(self, name):
        return [value for key, value in self.headers if key.lower() == name.lower()]

    def __getitem__(self, name):
        return (self.values(name) or [None])[0]

    @property
    def method(self):
        return self.start.split(" ")[0]

    @property
    def target(self):
        return self.start.split(" ")[1]

    @property
    def status(self):
        return int(self.target)

    @property
    def verdict(self):
        return self.status, int(self["Retryd-Attempts"]), self["Retryd-Reason"]


class Wire:
    def __init__(self, sock, prefix="", host="localhost"):
        sock.settimeout(PATIENCE)
        if sock.family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.sock, self.reader = sock, sock.makefile("rb")
        self.prefix, self.host = prefix, host

    def send(self, *parts):
        self.sock.sendall(b"".join(map(encode, parts)))
        return self

    def head_bytes(self, method, path, headers):
        start = f"{method} {self.prefix}{path} HTTP/1.1\r\nHost: {self.host}\r\n"
        return encode(start + header_lines(headers))

    def request(self, method="GET", path="/", headers=None, body=None):
        length = "" if body is None else f"Content-Length: {len(body)}\r\n"
        return self.send(self.head_bytes(method, path, headers), length, "\r\n", body or b"")

    def read(self, count=-1):
        return self.reader.read(count)

    def line(self):
        line = self.reader.readline()
        if not line.endswith(b"\r\n"):
            raise EOFError(f"the connection ended at {line!r}")
        return line[:-2].decode("latin-1")

    def fields(self):
        pairs = (line.split(":", 1) for line in iter(self.line, ""))
        return [(name, value.strip()) for name, value in pairs]

    def head(self):
        return Message(self.line(), self.fields())

    def body(self, message, until_close=False):
        pieces = []
        try:
            if message["Transfer-Encoding"]:
                while size := int(self.line(), 16):
                    pieces.append(self.read(size))
                    assert self.line() == ""
                message.trailers = self.fields()
            elif message["Content-Length"] or until_close:
                missing = int(message["Content-Length"] or 1 << 62)
                while missing and (piece := self.reader.read1(min(missing, 1 << 20))):
                    pieces.append(piece)
                    missing -= len(piece)
                message.whole = missing == 0 or not message["Content-Length"]
        except (EOFError, ConnectionError, ssl.SSLError):
            message.whole = False
        message.body = b"".join(pieces)
        return message

    def response(self, to_head=False):
        interim = []
        while (message := self.head()).status < 200 and message.status != 101:
            interim.append(message)
        message.interim = interim
        bodiless = to_head or message.status in (101, 204, 304)
        return message if bodiless else self.body(message, until_close=True)

    def start_tls(self, ca_file, name, alpn=None):
        context = client_context(Path(ca_file).read_text(), tuple(alpn or ["http/1.1"]))
        self.reader.close()
        self.sock = context.wrap_socket(self.sock, server_hostname=name, suppress_ragged_eofs=False)
        self.reader = self.sock.makefile("rb")
        return self

    def has_sent_all(self):
        """Whether the peer's kernel has acknowledged every byte. It needs Linux."""
        return not any(fcntl.ioctl(self.sock, termios.TIOCOUTQ, bytes(4)))

    def close(self):
        self.reader.close()
        self.sock.close()

    def reset(self):
        self.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()
