"""Real server programs behind a front that fails the first try of every request."""
import collections
import contextlib
import subprocess
import threading
from wsgiref.simple_server import WSGIRequestHandler, make_server

from .origin import answer, reset, sequence

OKHTTP = ["java", "-XX:TieredStopAtLevel=1"]


def first_try_fails(action):
    """Each method and target gets a 503 or a reset, in turn, before `action` serves it."""
    tries = collections.Counter()

    def serve(request):
        tries[request.start] += 1
        failure = 503 if tries.total() % 4 == 1 else reset
        sequence(failure if tries[request.start] % 2 else action)(request)
    return serve


def git_backend(folder, env, give=answer):
    """`give` has the signature of answer()."""
    def serve(request):
        path, _, query = request.target.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(folder), "GIT_HTTP_EXPORT_ALL": "1", "PATH_INFO": path,
            "REQUEST_METHOD": request.method, "QUERY_STRING": query,
            "CONTENT_TYPE": request["Content-Type"], "GIT_PROTOCOL": request["Git-Protocol"],
            "HTTP_CONTENT_ENCODING": request["Content-Encoding"]}
        output = subprocess.run(["git", "http-backend"], input=request.body, capture_output=True,
                                env={**env, **{k: v for k, v in variables.items() if v}}).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        give(200, body, [line.split(": ", 1) for line in head.decode().splitlines()])(request)
    return serve


def make_repository(lab, data=None):
    """A repository with one commit, and an action that serves it over smart HTTP as /repo."""
    repo = lab.folder / "served/repo"
    repo.mkdir(parents=True)
    (repo / "hello.txt").write_text("hello\n")
    if data:
        (repo / "data").write_bytes(data)
    for command in ["init"], ["add", "."], ["commit", "-m", "Say hello"]:
        lab.run("git", "-C", repo, "-c", "user.name=test", "-c", "user.email=test@example.test",
                *command, check=True)
    return git_backend(repo.parent, lab.env)


class QuietHandler(WSGIRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def flaky_httpbin():
    """Yields the URL of an httpbin that answers every other request with 503, and what it saw."""
    import httpbin
    seen = []

    def application(environ, start_response):
        seen.append(environ.get("HTTP_CDN_LOOP"))
        if len(seen) % 2 == 0:
            return httpbin.app(environ, start_response)
        environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        start_response("503 Injected", [])
        return [b"injected"]
    with make_server("127.0.0.1", 0, application, handler_class=QuietHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", seen
        server.shutdown()
