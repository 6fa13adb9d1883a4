"""No secret is written down or sent elsewhere. Every secret here is made up."""
import base64
import gzip
import json
import subprocess
import zlib

import grpc
import pytest

from lab.grpc_peers import GrpcServer, call, channel
from lab.origin import answer, sequence, close, raw, silence
from lab.proxy import BINARY, ROOT

JSON = {"Content-Type": "application/json"}
NOISE = "q8Zr2LmN4xKp7VwT1sYd6HcJ"
UUID = "550e8400-e29b-41d4-a716-44665544000"  # without its last digit
LOGIN = b'{"token": "hunter2", "name": "kept"}'


def recorder_of(lab, **settings):
    return lab.proxy(rig_enabled="on", rig_record="on", **settings)


def replay_of(lab, recorder):
    return lab.proxy(rig_enabled="on", rig_replay=lab.scratch("a.har", recorder.command("har").stdout))


def test_a_credential_in_a_path_is_on_no_page(lab):
    origin, proxy = lab.origin(503), recorder_of(lab)
    for _ in range(12):
        proxy.fetch(origin, "POST", f"/hooks/{NOISE}", body=b"1")
    proxy.records(12)
    pages = [proxy.log, proxy.admin("/metrics").body.decode(),
             *(json.dumps(proxy.api(path)) for path in ("status", "requests", "upstreams", "audit", "har"))]
    assert [page for page in pages if NOISE[4:] in page] == []
    assert "/hooks/q8Zr-REDACTED" in proxy.log


def test_a_credential_in_a_setting_is_on_no_page(lab):
    def ini(version):
        url = f"{origin.url}/{version}/{NOISE}"
        return (f"[listener a]\nlisten = 127.0.0.1:0\nupstream = {url}\n[trace]\nendpoint = {url}\n"
                f"[route r]\nmatch = a.test/{version}/{NOISE}, b.test\nfallback = {url}\n"
                f"[route hidden]\nmatch = b.test/{NOISE}\n"
                f"[fault f]\nmatch = {url}\naction = reset\n")
    origin = lab.origin()
    proxy = lab.proxy(ini(1), rig_enabled="on")
    pages = [proxy.reload(ini(2)), proxy.reload(ini(3).replace("fallback = http", "fallback = ftp"), status=400),
             proxy.api("network", "PUT", {"profile": "3g", "match": f"a.test/{NOISE}"}),
             proxy.api("status"), proxy.api("faults"), proxy.log]
    assert [(NOISE[4:] in str(page), "/q8Zr-REDACTED" in str(page)) for page in pages] == [(False, True)] * 6
    assert "q8Zr" not in str(proxy.api("network", "PUT", {"profile": "none", "match": "a.test/q8Zr-REDACTED"}))


def test_explore_reports_no_credential_and_can_still_skip_by_one(lab):
    origin = lab.origin()
    result = lab.retryd("explore", "--json", "--fault=status 503", f"--skip={origin.authority}/b/{NOISE}", "--",
                        "curl", "-sf", f"{origin.url}/b/{NOISE}", f"{origin.url}/a/{NOISE}",
                        env={"TMPDIR": str(lab.folder)})
    runs = json.loads(result.stdout)["runs"]
    assert [(run["endpoint"], run["struck"]) for run in runs] == [("GET /a/{id}", True)]
    assert NOISE[4:] not in result.stdout + result.stderr


def test_the_fallback_and_a_recording_follow_the_same_names(lab):
    standby, origin = lab.origin(answer(200, b'{"PIN": "hunter2"}')), lab.origin(503)
    proxy = recorder_of(lab, ini=f"[route a]\nmatch = {origin.authority}\nfallback = {standby.url}",
                        proxy_secret_names="pin, x-tenant-*, !session")
    hidden = dict.fromkeys(["X-Master-Key", "X-Passphrase", "Key", "Pin", "X-Tenant-Name"], "hunter2")
    shown = dict.fromkeys(["Session", "Idempotency-Key", "X-Shipping"], "kept")
    proxy.fetch(origin, path="/?pin=hunter2", headers={**hidden, **shown})
    assert [name for name in {**hidden, **shown} if standby.requests[0][name]] == list(shown)
    har = proxy.command("har").stdout
    assert (har.count("hunter2"), har.count('"kept"')) == (0, len(shown))


@pytest.mark.parametrize("names, message", [
    ("a/b", "expected a name"), ("a!", "expected a name"), ("x" * 65, "up to 64"), ("!", "a letter or a digit"),
    ("*", "a letter or a digit"), (" ".join(f"n{n}" for n in range(101)), "more than 100")], ids=range(6))
def test_a_bad_secret_name_is_refused(lab, names, message):
    result = lab.retryd("check", f"--set=proxy.secret_names={names}")
    assert (result.returncode > 0, message in result.stderr) == (True, True), result.stderr


def test_secret_names_survive_a_dump(lab):
    dump = lab.retryd("check", "--dump", "--set=proxy.secret_names=Pin x-tenant-* !session").stdout
    assert "Pin, x-tenant-*, !session" in lab.retryd("check", "--dump", "-c", lab.scratch("a.ini", dump)).stdout


def stored_brotli(data):
    """One uncompressed meta-block, and an empty last one (RFC 7932 9.2)."""
    return ((len(data) - 1) << 4 | 1 << 20).to_bytes(3, "little") + data + b"\3"


def stored_zstd(data):
    """One frame with one raw block (RFC 8878 3.1.1)."""
    return b"\x28\xb5\x2f\xfd\x20" + bytes([len(data)]) + (len(data) << 3 | 1).to_bytes(3, "little") + data


CODERS = [("gzip", gzip.compress), ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
          ("deflate", zlib.compress), ("deflate", lambda data: zlib.compress(data)[2:-4]),
          ("br", stored_brotli), ("zstd", stored_zstd), ("gzip, br", lambda data: stored_brotli(gzip.compress(data)))]


def test_compressed_bodies_are_redacted_on_both_sides_and_still_told_apart(lab):
    origin = lab.origin(*(answer(200 + n, encode(LOGIN), {"Content-Encoding": coding, **JSON})
                          for n, (coding, encode) in enumerate(CODERS, 10)))
    requests = [("POST", "/", {"Content-Encoding": coding, **JSON}, encode(b'{"password": "hunter2", "n": %d}' % n))
                for n, (coding, encode) in enumerate(CODERS)]
    recorder = recorder_of(lab)
    statuses = [recorder.fetch(origin, *request).status for request in requests]
    sent = [json.loads(entry["request"]["postData"]["text"]) for entry in recorder.api("har")["log"]["entries"]]
    assert sent == [{"password": "REDACTED", "n": n} for n in range(len(CODERS))]
    proxy = replay_of(lab, recorder)
    answers = [proxy.fetch(origin, *request) for request in reversed(requests)]
    assert [(each.status, json.loads(each.body)) for each in answers] == [
        (status, {"token": "REDACTED", "name": "kept"}) for status in reversed(statuses)]


def test_a_body_that_cannot_be_read_is_left_out_and_its_entry_says_so(lab):
    unreadable = [({"Content-Encoding": coding}, encode(LOGIN)[:-2]) for coding, encode in CODERS] + [
        ({"Content-Encoding": "unheard-of"}, LOGIN), ({"Content-Encoding": "gzip"}, gzip.compress(LOGIN * 200_000)),
        (JSON, LOGIN.decode().encode("utf-16"))]
    origin, recorder = lab.origin(*(answer(200, body, headers) for headers, body in unreadable)), recorder_of(lab)
    for headers, body in unreadable:
        assert recorder.fetch(origin, "POST", "/", headers, body).body == body
    assert [("postData" in entry["request"], "decoded" in entry["request"]["comment"],
             "text" in entry["response"]["content"], "decoded" in entry["response"]["_error"])
            for entry in recorder.api("har")["log"]["entries"]] == [(False, True, False, True)] * len(unreadable)


def test_nothing_is_kept_of_bodies_that_were_cut(lab):
    origin = lab.origin(sequence(raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nhunter2"), close))
    recorder = recorder_of(lab)
    recorder.fetch(origin, "POST")
    wire = recorder.towards(origin)
    wire.send(f"POST {origin.url}/ HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\nkey=hunter2").close()
    recorder.records(2)
    assert "hunter2" not in recorder.command("har").stdout


def test_a_recording_is_for_its_owner_alone(lab):
    recorder = recorder_of(lab)
    new, old, redirected = lab.scratch("new.har"), lab.scratch("old.har", "x" * 999), lab.scratch("out.har", "")
    old.chmod(0o666)
    redirected.chmod(0o644)
    for path in (new, old):
        assert recorder.command("har", "-o", path).returncode == 0
    with redirected.open("w") as output:
        subprocess.run([BINARY, "har", f"--admin=127.0.0.1:{recorder.admin_port}"], stdout=output, env=lab.env)
    assert [(path.stat().st_mode & 0o777, json.loads(path.read_text())["log"]["entries"])
            for path in (new, old, redirected)] == [(0o600, [])] * 3


def test_a_redacted_value_matches_any_and_a_plain_one_only_itself(lab):
    def post(body):
        return "POST", "/p", JSON, json.dumps(body).encode()
    pairs = [(("GET", "/a?key=colour"),) * 2, (("GET", "/a?key=size"),) * 2,
             (("GET", f"/a?key={NOISE}"), ("GET", "/a?key=test")),
             (("GET", f"/hook/{NOISE}/x?pin=1"), ("GET", "/hook/test/x?pin=2")),
             (("GET", f"/list?pageToken={NOISE}"),) * 2, (("GET", f"/list?pageToken={NOISE[::-1]}"),) * 2,
             (post({"key": "colour"}),) * 2, (post({"key": NOISE}), post({"key": "test"})),
             (post({"user": "a", "password": 1}), post({"user": "a", "password": "x"})),
             (post({"user": "b", "pin": "1"}), post({"user": "b", "pin": "2"}))]
    origin = lab.origin(*(answer(200, b"%d" % n) for n in range(len(pairs))))
    recorder = recorder_of(lab, proxy_secret_names="pin")
    for recorded, _ in pairs:
        recorder.fetch(origin, *recorded)
    proxy = replay_of(lab, recorder)
    assert [proxy.fetch(origin, *asked).body for _, asked in reversed(pairs)] == [
        b"%d" % n for n in reversed(range(len(pairs)))]
    assert [proxy.fetch(origin, path=path).status for path in ("/hook/a/b/x?pin=1", "/a?other=1")] == [502, 502]


@pytest.mark.parametrize("path, body, names, is_kept", [
    ("/secrets/db", {"value": "hunter2"}, None, False),
    ("/v1/secret/data/db", {"data": {"url": "hunter2"}}, None, False),
    ("/api/v1/namespaces/shop/secrets", {"stringData": {"url": "hunter2"}}, None, False),
    ("/secrets/db", {"value": "hunter2"}, "!secrets", True),
    ("/colours/tea", {"value": "hunter2"}, None, True)])
def test_what_goes_to_a_vault_and_comes_from_it_is_secret(lab, path, body, names, is_kept):
    text = json.dumps({**body, "kind": "kept"}).encode()
    origin, recorder = lab.origin(answer(200, text, JSON)), recorder_of(lab, proxy_secret_names=names)
    recorder.fetch(origin, "PUT", path, JSON, text)
    assert recorder.command("har").stdout.count("hunter2") == 2 * is_kept
    assert json.loads(replay_of(lab, recorder).fetch(origin, "PUT", path, JSON, text).body)["kind"] == "kept"


def test_a_redacted_value_finds_its_own_entry_first(lab):
    def requests(api_key):
        return [request for n in "12" for request in [
            ("GET", f"/charges/ch_{NOISE}{n}?api_key={api_key}"), ("GET", f"/i?key={UUID}{n}"),
            ("POST", "/p", JSON, json.dumps({"session_id": NOISE + n}).encode())]]
    origin, recorder = lab.origin(*(answer(200, b"%d" % n) for n in range(6))), recorder_of(lab)
    bodies = [recorder.fetch(origin, *request).body for request in requests(NOISE[::-1])]
    proxy = replay_of(lab, recorder)
    for api_key in (NOISE[::-1], "test"):
        assert [proxy.fetch(origin, *request).body for request in reversed(requests(api_key))] == bodies[::-1]
    assert [proxy.fetch(origin, path=f"/charges/{word}?api_key=a").status
            for word in ("search", "latest", "test-token", "xxx")] == [502, 502, 200, 200]


def test_an_id_that_was_read_in_a_response_is_replayed(lab):
    def walk(proxy):
        items = json.loads(proxy.fetch(origin).body)
        return [proxy.fetch(origin, path=f"/items/{value}").body for item in items for value in item.values()]
    listing = json.dumps([{"key": UUID + "1"}, {"key": UUID + "2"}, {"id": NOISE + "1"}, {"id": NOISE + "2"}])
    origin = lab.origin(answer(200, listing.encode(), JSON), *(answer(200, b"%d" % n) for n in range(4)))
    recorder = recorder_of(lab)
    assert walk(recorder) == walk(replay_of(lab, recorder)) == [b"0", b"1", b"2", b"3"]


def test_a_file_from_version_0_1_is_replayed(lab):
    proxy = lab.proxy(rig_enabled="on", rig_replay=ROOT / "tests/e2e/recordings/version-0.1.har")
    wire = proxy.connect(prefix="http://shop.test", host="shop.test")
    assert [wire.request(*request).response().body for request in [
        ("GET", f"/docs/{NOISE}2"), ("GET", f"/docs/{NOISE}1"), ("GET", "/items?key=colour&access_token=x"),
        ("POST", "/login", JSON, b'{"user": "bob", "password": 2}'),
        ("POST", "/login", JSON, b'{"user": "ann", "password": "x"}')]] == [b"two", b"one", b"items", b"bob", b"ann"]


def protobuf(*strings):
    return b"".join(bytes([10, len(string)]) + string for string in strings)


def frame(flags, message):
    return bytes([flags]) + len(message).to_bytes(4, "big") + message


def bodies_of(recorder):
    """The request's and the response's, of the only entry."""
    entry, = recorder.api("har")["log"]["entries"]
    return [base64.b64decode(each["text"]) if "base64" in each.values() else each.get("text", "").encode()
            for each in (entry["request"].get("postData", {}), entry["response"]["content"])]


SECRET_MESSAGE = protobuf((NOISE + "b3Gk9RzE").encode(), *[b"a note that is kept"] * 9)
REDACTED_MESSAGE = protobuf(b"REDACTED", *[b"a note that is kept"] * 9)


@pytest.mark.parametrize("kind, compression", [("lab", grpc.Compression.Deflate), ("tls_lab", grpc.Compression.Gzip)])
def test_compressed_grpc_messages_are_redacted_and_replayed(request, kind, compression):
    lab = request.getfixturevalue(kind)
    server = GrpcServer(lab, *[lambda context: context.set_compression(compression)] * 2)
    recorder = lab.stock_proxy(rig_enabled="on", rig_record="on", tls_intercept_grpc="on")
    ca_file = lab.ca_file if lab.intercepts else None
    recorded = channel(lab, server.authority, recorder.url, ca_file)
    assert call(recorded, data=SECRET_MESSAGE, compression=compression) == SECRET_MESSAGE
    assert bodies_of(recorder) == [frame(0, REDACTED_MESSAGE)] * 2
    assert call(recorded, data=protobuf(b"word " * 20), compression=compression) == protobuf(b"word " * 20)
    replay = lab.stock_proxy(rig_enabled="on", tls_intercept_grpc="on",
                             rig_replay=lab.scratch("a.har", recorder.command("har").stdout))
    replayed = channel(lab, server.authority, replay.url, ca_file)
    assert call(replayed, data=protobuf(b"word " * 20)) == protobuf(b"word " * 20)
    assert call(replayed, data=SECRET_MESSAGE, compression=compression) == REDACTED_MESSAGE
    assert len(server.calls) == 2


@pytest.mark.parametrize("type_, header, encode", [
    ("application/connect+proto", "Connect-Content-Encoding", bytes),
    ("application/grpc-web+proto", "Grpc-Encoding", bytes),
    ("application/grpc-web-text", "Grpc-Encoding", base64.b64encode)])
def test_compressed_frames_of_each_protocol_are_redacted(lab, type_, header, encode):
    body = encode(frame(1, gzip.compress(SECRET_MESSAGE)) + frame(0, b"") + frame(0x81, gzip.compress(b"token: x")))
    origin, recorder = lab.origin(answer(200, body, {"Content-Type": type_, header: "gzip"})), recorder_of(lab)
    assert recorder.fetch(origin).body == body
    kept = frame(0, REDACTED_MESSAGE) + frame(0, b"") + frame(0x80, b"token: REDACTED")
    assert bodies_of(recorder)[1] == encode(kept)


@pytest.mark.parametrize("coding, message", [
    ("snappy", SECRET_MESSAGE), ("gzip", gzip.compress(bytes(3 << 20))), ("gzip", gzip.compress(SECRET_MESSAGE)[:-9])],
    ids=["unknown", "huge", "cut"])
def test_messages_that_cannot_be_read_are_left_out(lab, coding, message):
    headers = {"Content-Type": "application/grpc-web", "Grpc-Encoding": coding}
    origin, recorder = lab.origin(answer(200, frame(1, message) * 2, headers)), recorder_of(lab)
    recorder.fetch(origin)
    response = recorder.api("har")["log"]["entries"][0]["response"]
    assert ("text" in response["content"], "could not be decoded" in response["_error"]) == (False, True)


def leave_stream(lab, headers, sent):
    """Returns a recorder whose only app has read `sent` of a response, and has left."""
    head = f"HTTP/1.1 200 OK\r\n{headers}\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
    origin, recorder = lab.origin(sequence(raw(head, b"%x\r\n%b\r\n" % (len(sent), sent)), silence)), recorder_of(lab)
    wire = recorder.towards(origin).request()
    wire.head()
    assert wire.read(int(wire.line(), 16)) == sent
    wire.close()
    recorder.records(1)
    return recorder


def test_a_stream_that_its_app_leaves_keeps_its_whole_messages_redacted(lab):
    whole = frame(0, SECRET_MESSAGE + protobuf(b"theLastWordOfIt"))
    recorder = leave_stream(lab, "Content-Type: application/grpc-web", whole + whole[:60])
    assert bodies_of(recorder)[1] == frame(0, REDACTED_MESSAGE + protobuf(b"theLastWordOfIt"))


def flushed_gzip(data):
    coder = zlib.compressobj(wbits=31)
    return coder.compress(data) + coder.flush(zlib.Z_SYNC_FLUSH)


@pytest.mark.parametrize("coding, encode", [
    ("gzip", flushed_gzip), ("br", lambda data: stored_brotli(data)[:-1]),
    ("zstd", lambda data: b"\x28\xb5\x2f\xfd\0\0" + (len(data) << 3).to_bytes(3, "little") + data)])
def test_a_compressed_stream_that_its_app_leaves_is_kept_as_far_as_it_went(lab, coding, encode):
    sent = encode(b'data: {"token": "hunter2"}\n\ndata: %b' % NOISE[:12].encode())
    recorder = leave_stream(lab, f"Content-Type: text/event-stream\r\nContent-Encoding: {coding}", sent)
    assert bodies_of(recorder)[1] == b'data: {"token": "REDACTED"}\n\ndata: '
