"""`retryd run` round a whole job, with its mocks, its dead ports and its exceptions."""
import socket
import sys
import textwrap
import threading
import time

import pytest

from lab.origin import after, close, sequence

MOCK = """import http.server, os, requests, ssl, sys, threading, time
calls = []
class Mock(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        calls.append(self.path)
        self.send_error(503 if len(calls) <= 5 else 404)
server = http.server.HTTPServer((os.environ.get("BIND", "127.0.0.1"), 0), Mock)
threading.Thread(target=server.serve_forever, daemon=True).start()
def status(url):
    try:
        return requests.get(url).status_code
    except requests.ConnectionError:
        return "down"
"""
ways_in = pytest.mark.parametrize("way", [[], pytest.param(["--capture"], marks=pytest.mark.linux)])


def wrapped(lab, program, *options, env=None):
    result = lab.retryd("run", "--intercept", *options, "--", sys.executable, "-c", MOCK + textwrap.dedent(program),
                        env={"REQUESTS_CA_BUNDLE": str(lab.identity.certificate), **(env or {})})
    assert result.returncode == 0, result.stderr
    return result.stdout.split(), result.stderr


@pytest.mark.linux
@ways_in
@pytest.mark.parametrize("bind, host", [("127.0.0.1", "127.0.0.1"), ("", "localhost")])
def test_the_commands_own_server_gets_one_attempt_and_no_breaker_and_is_dead_once_it_has_gone(lab, way, bind, host):
    said, _ = wrapped(lab, f"""
        url = f"http://{host}:{{server.server_port}}/"
        print(*(status(url) for _ in range(6)), len(calls))
        server.shutdown(), server.server_close()
        began = time.monotonic()
        print(status(url), time.monotonic() - began < 8)""", *way, env={"BIND": bind})
    assert said == [*["503"] * 5, "404", "6", "down", "True"]


@pytest.mark.linux
def test_so_is_one_that_has_lost_its_parent_and_its_tls_is_not_touched(lab):
    said, summary = wrapped(lab, f"""
        server.shutdown()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("{lab.identity.certificate}", "{lab.identity.key}")
        server.socket = context.wrap_socket(server.socket, server_side=True)
        if os.fork() == 0:
            if os.fork() == 0:
                server.handle_request()
            os._exit(0)
        os.wait(), server.server_close()
        response = requests.get(f"https://127.0.0.1:{{server.server_port}}", verify="{lab.identity.certificate}")
        print(response.status_code, "Retryd-Attempts" in response.headers)""")
    assert said == ["503", "False"] and "--intercept" not in summary


@pytest.mark.linux
@ways_in
def test_own_servers_has_it_retried(lab, way):
    assert wrapped(lab, """print(status(f"http://127.0.0.1:{server.server_port}/"), len(calls))""", *way,
                   "--own-servers", "--set=retry.base_delay=1ms")[0] == ["404", "6"]


@pytest.mark.linux
def test_the_summary_says_why_a_mock_was_not_retried(lab):
    assert "--own-servers" in wrapped(lab, """status(f"http://127.0.0.1:{server.server_port}/")""")[1]


@ways_in
@pytest.mark.parametrize("lab", ["clear", "intercepted"], indirect=True)
def test_an_exception_is_left_alone_and_its_neighbour_is_not(lab, way):
    origins = [lab.origin(503, 200, name=name) for name in ("127.0.0.1", "localhost", "127.0.0.1")]
    said, _ = wrapped(lab, f"print(*map(status, {[origin.url for origin in origins]}))", *way,
                      "--except", origins[0].authority, "--except", f"local*:{origins[1].port}")
    assert said == ["503", "503", "200"]


@pytest.mark.parametrize("text", ["a.test/path", "https://a.test", "a.test:x", ""])
def test_a_bad_exception_is_named_and_nothing_runs(lab, text):
    result = lab.retryd("run", "--except", text, "--", "echo", "ran")
    assert (result.returncode, result.stdout, f"--except {text}: " in result.stderr) == (2, "", True)


@ways_in
@pytest.mark.parametrize("lab", ["clear", "intercepted"], indirect=True)
def test_a_job_can_wait_for_a_port_and_sees_it_as_soon_as_it_is_up(lab, way):
    origin, polled = lab.origin(down=True), lab.scratch("polled")

    def start_later():
        while not polled.exists():
            time.sleep(0.01)
        origin.start()
        polled.unlink()
    threading.Thread(target=start_later, daemon=True).start()
    said, _ = wrapped(lab, f"""
        began = time.monotonic()
        print(*{{status("{origin.url}") for _ in range(10)}}, time.monotonic() - began < 8)
        open("{polled}", "w").close()
        while os.path.exists("{polled}"):
            time.sleep(0.01)
        print(status("{origin.url}"))""", *way)
    assert said == ["down", "True", "200"]


@ways_in
@pytest.mark.parametrize("lab", ["clear", "intercepted"], indirect=True)
def test_a_restart_is_bridged_for_an_app_that_keeps_its_connection(lab, way):
    def restart(request):
        origin.listener.shutdown(socket.SHUT_RDWR)
        close(request)
        time.sleep(2)
        origin.start()
    with socket.create_server(("127.0.0.1", 0)) as finder:
        port = finder.getsockname()[1]  # Only a port that was named stays with a listener that is shut down.
    origin = lab.origin(sequence(200, after(0.1), restart), 200, port=port)
    said, _ = wrapped(lab, f"""
        session = requests.Session()
        for pause in 0, 1:
            time.sleep(pause)
            print(session.post("{origin.url}").status_code)""", *way)
    assert (said, len(origin.requests)) == (["200", "200"], 2)


def test_the_summary_names_each_relayed_host(tls_lab):
    origin = tls_lab.origin()
    result = tls_lab.retryd("run", "--intercept", "--", "curl", "-sk", origin.url)
    assert result.stdout == "ok" and "1 request, 0 rescued by a retry, 0 failed\n" in result.stderr
    assert f"{origin.authority} is relayed untouched" in result.stderr and "self-signed" in result.stderr


@pytest.mark.linux
def test_a_retry_comes_from_the_address_that_the_app_has_bound(lab):
    sources = []
    origin = lab.origin(*(sequence(lambda request: sources.append(request.wire.sock.getpeername()), action)
                          for action in (close, 200)))
    said, _ = wrapped(lab, f"""
        connection = http.client.HTTPConnection("{origin.authority}", source_address=("127.0.0.9", 0))
        connection.request("GET", "/")
        print(connection.sock.getsockname()[1], connection.getresponse().status)""", "--capture")
    assert (said, [ip for ip, _ in sources]) == ([str(sources[0][1]), "200"], ["127.0.0.9"] * 2)


@pytest.mark.linux
def test_a_first_dial_comes_from_its_port_too(lab):
    origin = lab.origin(talk=lambda wire: wire.send(str(wire.sock.getpeername()[1])))
    said, _ = wrapped(lab, f"""
        import socket
        with socket.socket() as sock:
            sock.bind(("", 0))
            print(sock.getsockname()[1])
            sock.connect({origin.address})
            print(sock.recv(9).decode())""", "--capture")
    assert said[0] == said[1]


@pytest.mark.linux
def test_a_captured_request_that_retryd_would_refuse_is_left_to_its_server(lab):
    said, _ = wrapped(lab, f"""
        import socket
        with socket.create_connection({lab.origin().address}) as sock:
            sock.sendall(b"GET / HTTP/1.1\\r\\n\\r\\n")
            print(sock.recv(12).decode())""", "--capture")
    assert said == ["HTTP/1.1", "200"]
