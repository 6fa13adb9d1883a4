"""Loads that pile up. Each plays against a proxy, and returns how its requests have ended."""
import asyncio
import collections
import contextlib
import socket
import ssl
import time
import zlib

from lab.http2_client import Http2Client
from lab.origin import response_bytes
from lab.wire import Wire

from .nginx import BODIES
from .stage import LOOPBACK

UPLOAD = BODIES["/large"]
LINGER_SECONDS, PATIENCE = 3, 300


def ending_of(head):
    return "refused with 503" if b"proxy_internal_error" in head else f"got {head[9:12].decode() or 'nothing'}"


async def ask(proxy, head, body=b""):
    reader, writer = await asyncio.open_connection(LOOPBACK, proxy.port)

    async def send():
        writer.write(head.encode())
        for start in range(0, len(body), 1 << 16):
            writer.write(body[start:start + (1 << 16)])
            await writer.drain()
    sending = asyncio.create_task(send())
    try:
        return ending_of(await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), PATIENCE))
    except (OSError, EOFError) as error:
        return f"broke with {type(error).__name__}"
    finally:
        sending.cancel()
        await asyncio.gather(sending, return_exceptions=True)
        writer.transport.abort()


def uploads(stage, proxy, origin, count):
    """Each is read whole and refused, and waits in backoff until all have been."""
    tried, wait_seconds = set(), 3 + count // 250

    async def serve(reader, writer):
        with contextlib.suppress(OSError, EOFError), contextlib.closing(writer):
            while True:
                path, checksum, left = (await reader.readuntil(b"\r\n\r\n")).split()[1], 0, len(UPLOAD)
                while left:
                    piece = await reader.read(left) or await reader.readexactly(1)
                    checksum, left = zlib.crc32(piece, checksum), left - len(piece)
                status = 400 if checksum != wanted else 200 if path in tried else 503
                tried.add(path)
                writer.write(response_bytes(status, b"", {"Retry-After": wait_seconds}))

    async def play():
        async with await asyncio.start_server(serve, LOOPBACK, 0, backlog=4096) as server:
            url = f"http://{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
            fields = f"Host: x\r\nContent-Length: {len(UPLOAD)}\r\n\r\n"
            return await asyncio.gather(*(ask(proxy, f"PUT {url}/patient/{number} HTTP/1.1\r\n{fields}", UPLOAD)
                                          for number in range(count)))
    wanted = zlib.crc32(UPLOAD)
    return collections.Counter(asyncio.run(play()))


def slow_readers(stage, proxy, origin, count):
    """Each reads the head of a large download, and no more."""
    context, endings = ssl.create_default_context(cafile=stage.ca_file), collections.Counter()
    with contextlib.ExitStack() as held:
        for _ in range(count):
            sock = proxy.connect()
            sock.sendall(f"CONNECT {origin.authority} HTTP/1.1\r\n\r\n".encode())
            if (ending := ending_of(held.enter_context(sock).recv(1000))) != "got 200":
                endings[ending] += 1
                sock.close()
                continue
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 15)
            sock = held.enter_context(context.wrap_socket(sock, server_hostname=LOOPBACK))
            sock.sendall(b"GET /huge HTTP/1.1\r\nHost: x\r\n\r\n")
            endings[ending_of(sock.recv(1000))] += 1
        time.sleep(LINGER_SECONDS)
    return endings


def slow_streams(stage, proxy, origin, count):
    """The same on HTTP/2, 100 to a connection."""
    with contextlib.ExitStack() as held:
        streams = []
        for _ in range(count // 100):
            wire = Wire(proxy.tunnel(origin.authority), host=origin.authority)
            wire.start_tls(stage.ca_file, LOOPBACK, ["h2", "http/1.1"])
            client = held.enter_context(contextlib.closing(Http2Client(wire, window=1000)))
            streams += [client.request(path="/huge", reads=False) for _ in range(100)]
            streams[-1].head()
        endings = collections.Counter(f"got {stream.head().status}" for stream in streams)
        time.sleep(LINGER_SECONDS)
    return endings


def client_hellos(stage, proxy, origin, count):
    """Each is for a name of its own, and so needs a handshake with the origin and a certificate."""
    context, hellos = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), []
    for number in range(count):
        hellos.append(ssl.MemoryBIO())
        with contextlib.suppress(ssl.SSLWantReadError):
            context.wrap_bio(ssl.MemoryBIO(), hellos[-1], server_hostname=f"n{number}.app.localhost").do_handshake()
    with contextlib.ExitStack() as held:
        socks = [held.enter_context(proxy.tunnel(origin.authority)) for _ in hellos]
        for sock, hello in zip(socks, hellos):
            sock.settimeout(PATIENCE)
            sock.sendall(hello.read())
        return collections.Counter("got a ServerHello" if sock.recv(2) == b"\x16\x03" else "broke" for sock in socks)


def upstream_handshakes(stage, proxy, origin, count):
    """Each request is for a name of its own, so that no session can be resumed."""
    with contextlib.ExitStack() as held:
        socks = [held.enter_context(proxy.connect()) for _ in range(count)]
        for number, sock in enumerate(socks):
            url = f"https://n{number}.app.localhost:{origin.port}/small"
            sock.sendall(f"GET {url} HTTP/1.1\r\nHost: x\r\n\r\n".encode())
        heads = [sock.recv(2000) for sock in socks]
    return collections.Counter(ending_of(head) + " after a retry" * (b"Retryd-Attempts: 1\r" not in head)
                               for head in heads)


def hung_upstream(stage, proxy, origin, count):
    with contextlib.ExitStack() as held:
        hung = held.enter_context(socket.create_server((LOOPBACK, 0), backlog=4096))
        socks, endings = [], collections.Counter()
        for _ in range(count):
            socks.append(held.enter_context(proxy.connect()))
            socks[-1].sendall(f"GET http://{LOOPBACK}:{hung.getsockname()[1]}/ HTTP/1.1\r\nHost: x\r\n\r\n".encode())
            time.sleep(1 / 2000)
        time.sleep(LINGER_SECONDS)
        for sock in socks:
            sock.setblocking(False)
            try:
                endings[ending_of(sock.recv(1000))] += 1
            except BlockingIOError:
                endings["still waited"] += 1
    return endings


def idle_clients(stage, proxy, origin, count):
    """Each asks once, and stays."""
    with contextlib.ExitStack() as held:
        wires = (held.enter_context(contextlib.closing(Wire(proxy.connect(), prefix=origin.url))) for _ in range(count))
        answers = [wire.request(path="/small").response() for wire in wires]
        time.sleep(LINGER_SECONDS)
    return collections.Counter(f"got {response.status}" for response in answers)
