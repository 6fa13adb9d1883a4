"""Everything that one test owns."""
import concurrent.futures
import contextlib
import itertools
import os
import subprocess

from .names import NameServer
from .origin import Origin
from .preload import preloading
from .proxy import BINARY, Proxy

# The strategy is the default one. Only its slow delays are scaled: they are 10, 20 and 40 ms, after quick ones of
# 25, 50 and 150. A request that cannot connect still waits 9 s, unless its test sets a limit.
QUICK = {
    "proxy.listen": "127.0.0.1:0", "admin.listen": "127.0.0.1:0", "log.format": "json",
    "retry.base_delay": "10ms", "retry.jitter": "none", "proxy.drain_timeout": "0",
}
# Every host that the tests use, by name and not by a bare *.
NAMED = "127.*, [::1], *localhost, *.test"


def in_parallel(count, work):
    with concurrent.futures.ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


class Lab(contextlib.ExitStack):
    """If it `intercepts`, origins speak TLS and clients reach them through interception."""
    fetches_by_http2 = False
    no_system_cas = None  # a library that hides them from a daemon

    def __init__(self, folder, identity=None, intercepts=False, workers=1):
        super().__init__()
        self.settings = {**QUICK, "proxy.workers": workers}
        self.identity, self.intercepts, self.ca_file = identity, intercepts, folder / "ca/ca.pem"
        self.folder, self.numbers = folder, itertools.count()
        self.dns = NameServer()
        self.callback(self.dns.stop)
        self.env = {key: value for key, value in os.environ.items()
                    if key == "PATH" or key.endswith("SAN_OPTIONS")}
        self.env["HOME"] = str(folder)

    def scratch(self, name, content=None):
        path = self.folder / f"{next(self.numbers)}-{name}"
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def origin(self, *script, down=False, **options):
        if self.intercepts:
            options.setdefault("tls", self.identity.server_context())
        origin = Origin(script or [200], **options)
        self.callback(origin.stop)
        return origin if down else origin.start()

    def proxy(self, ini="", env=None, popen=None, **settings):
        """A keyword such as retry_max_retries=2 becomes --set retry.max_retries=2. None leaves it unset."""
        merged = {**self.settings, "dns.servers": self.dns.address}
        if self.intercepts:
            merged = {"tls.intercept": "*", "tls.ca_dir": self.ca_file.parent, "tls.trust": self.identity.certificate,
                      **merged}
        merged.update({name.replace("_", ".", 1): value for name, value in settings.items()})
        merged = {name: value for name, value in merged.items() if value is not None}
        config = self.scratch("retryd.ini", ini)
        arguments = ["-c", config, *(f"--set={name}={value}" for name, value in merged.items())]
        if self.no_system_cas and "tls.trust" in merged:
            env = preloading(self.no_system_cas, env)
        proxy = Proxy(self, arguments, env, **(popen or {}))
        proxy.config = config
        self.callback(proxy.stop)
        proxy.wait_until_ready()
        return proxy

    def stock_proxy(self, ini="", **settings):
        """With the default delays."""
        return self.proxy(ini, **{"retry_base_delay": None, "retry_jitter": None, **settings})

    def run(self, *command, env=None, **options):
        return subprocess.run(list(map(str, command)), env={**self.env, **(env or {})}, timeout=90,
                              capture_output=True, text=True, cwd=self.folder, **options)

    def retryd(self, *arguments, **options):
        return self.run(BINARY, *arguments, **options)
