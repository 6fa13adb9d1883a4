"""An HTTP/2 client that sends whatever it is told to. Waiting for one stream serves them all."""
import contextlib
import itertools
import ssl

from hpack import Decoder, Encoder
from hyperframe import frame as frames

from .wire import Message, encode

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
(NO_ERROR, PROTOCOL_ERROR, INTERNAL_ERROR, FLOW_CONTROL_ERROR, _, STREAM_CLOSED, FRAME_SIZE_ERROR, REFUSED_STREAM,
 CANCEL, COMPRESSION_ERROR, _, ENHANCE_YOUR_CALM) = range(12)
FRAME_BYTES, FIRST_WINDOW = 16384, 65535


def pairs(headers):
    return list(headers.items() if isinstance(headers, dict) else headers or ())


class Stream:
    def __init__(self, client, number, reads):
        self.client, self.number, self.reads, self.window = client, number, reads, FIRST_WINDOW
        self.message, self.interim, self.pieces, self.unacknowledged = None, [], [], 0
        self.has_ended, self.reset_code = False, None

    @property
    def is_over(self):
        return self.has_ended or self.reset_code is not None or self.client.is_closed

    def send(self, data=b"", end=False):
        client, rest = self.client, memoryview(data)
        while rest or end:
            client.until(lambda: not rest or self.window or self.reset_code is not None)
            if self.reset_code is not None or client.is_closed:
                break
            count = min(len(rest), self.window, FRAME_BYTES)
            piece, rest, self.window = bytes(rest[:count]), rest[count:], self.window - count
            client.send(frames.DataFrame(self.number, piece, flags=["END_STREAM"] * (end and not rest)))
            end = end and bool(rest)
        return self

    def send_fields(self, fields, end):
        block = self.client.encoder.encode([(encode(name), encode(str(value))) for name, value in pairs(fields)],
                                           huffman=False)
        first, *rest = [block[at:at + FRAME_BYTES] for at in range(0, len(block), FRAME_BYTES)]
        parts = [frames.HeadersFrame(self.number, first, flags=["END_STREAM"] * end),
                 *(frames.ContinuationFrame(self.number, piece) for piece in rest)]
        parts[-1].flags.add("END_HEADERS")
        self.client.send(*parts)
        return self

    def reset(self, code=CANCEL):
        self.client.send(frames.RstStreamFrame(self.number, code))

    def acknowledge(self):
        if self.reads and self.unacknowledged and not self.is_over:
            self.client.send(frames.WindowUpdateFrame(self.number, self.unacknowledged))
            self.unacknowledged = 0

    def head(self):
        self.client.until(lambda: self.message or self.is_over)
        if not self.message:
            raise EOFError(f"the stream ended with {self.reset_code}, the connection with {self.client.goaways}")
        return self.message

    def response(self, to_head=False):
        self.reads = True
        self.acknowledge()
        self.client.until(lambda: self.is_over)
        message = self.head()
        message.body, message.whole, message.interim = b"".join(self.pieces), self.has_ended, self.interim
        return message

    def ending(self):
        """The code that it is reset with."""
        self.client.until(lambda: self.reset_code is not None)
        return self.reset_code

    def take_fields(self, fields):
        if self.message:
            self.message.trailers = fields
            return
        message = Message(f"HTTP/2 {fields[0][1]}", fields[1:])
        if message.status < 200:
            self.interim.append(message)
        else:
            self.message = message

    def take(self, frame):
        if isinstance(frame, frames.DataFrame):
            self.pieces.append(frame.data)
            self.unacknowledged += len(frame.data)
        elif isinstance(frame, frames.WindowUpdateFrame):
            self.window += frame.window_increment
        elif isinstance(frame, frames.RstStreamFrame):
            self.reset_code = frame.error_code
        self.has_ended |= "END_STREAM" in frame.flags
        self.acknowledge()


class Http2Client:
    def __init__(self, wire, window=1 << 20):
        self.wire, self.encoder, self.decoder = wire, Encoder(), Decoder(1 << 20)
        self.numbers, self.streams = itertools.count(1, 2), {}
        self.settings, self.goaways, self.is_closed = {}, [], False
        self.send(PREFACE, frames.SettingsFrame(0, {frames.SettingsFrame.INITIAL_WINDOW_SIZE: window}),
                  frames.WindowUpdateFrame(0, (1 << 31) - 1 - FIRST_WINDOW))

    def send(self, *parts):
        with contextlib.suppress(ConnectionError, ssl.SSLError):  # reading will tell why
            self.wire.send(*(part if isinstance(part, bytes) else part.serialize() for part in parts))

    def open(self, fields, end=True, reads=True):
        """A stream with exactly these fields. Unless it `reads`, its window is not reopened."""
        stream = Stream(self, next(self.numbers), reads)
        self.streams[stream.number] = stream
        return stream.send_fields(fields, end)

    def fields(self, method="GET", path="/", headers=None):
        scheme = "https" if isinstance(self.wire.sock, ssl.SSLSocket) else "http"
        return [(":method", method), (":scheme", scheme), (":authority", self.wire.host), (":path", path),
                *((name.lower(), value) for name, value in pairs(headers))]

    def begin(self, method="POST", path="/", headers=None):
        return self.open(self.fields(method, path, headers), end=False)

    def request(self, method="GET", path="/", headers=None, body=None, reads=True):
        length = [] if body is None else [("content-length", len(body))]
        stream = self.open(self.fields(method, path, pairs(headers) + length), not body, reads)
        return stream.send(body, end=True) if body else stream

    def next_frame(self):
        header = self.wire.read(9)
        if len(header) < 9:
            raise EOFError
        frame, length = frames.Frame.parse_frame_header(memoryview(header))
        body = self.wire.read(length)
        if len(body) < length:
            raise EOFError
        frame.parse_body(memoryview(body))
        return frame

    def take(self, frame):
        stream = self.streams.get(frame.stream_id)
        if isinstance(frame, frames.HeadersFrame):
            block, last = frame.data, frame
            while "END_HEADERS" not in last.flags:
                block += (last := self.next_frame()).data
            fields = [tuple(part.decode("latin-1") for part in field) for field in self.decoder.decode(block, raw=True)]
            stream and stream.take_fields(fields)
        elif isinstance(frame, frames.SettingsFrame) and "ACK" not in frame.flags:
            self.settings.update(frame.settings)
            self.send(frames.SettingsFrame(0, flags=["ACK"]))
        elif isinstance(frame, frames.PingFrame) and "ACK" not in frame.flags:
            self.send(frames.PingFrame(0, frame.opaque_data, flags=["ACK"]))
        elif isinstance(frame, frames.GoAwayFrame):
            self.goaways.append((frame.last_stream_id, frame.error_code))
        stream and stream.take(frame)

    def until(self, condition):
        try:
            while not self.is_closed and not condition():
                self.take(self.next_frame())
        except (EOFError, ConnectionError, ssl.SSLError):
            self.is_closed = True

    def ending(self):
        """The code of the last GOAWAY, once the connection has ended."""
        self.until(lambda: False)
        return self.goaways[-1][1] if self.goaways else None

    def close(self):
        self.wire.close()
