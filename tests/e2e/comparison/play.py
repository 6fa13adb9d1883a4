"""Plays a scene down both paths at once."""
import collections
import contextlib
import socket
import ssl
import time

from lab.lab import in_parallel
from lab.wire import Wire

OPEN_TIMEOUT = 3  # the longest, by default
ATTEMPT_TIME = 0.5

Score = collections.namedtuple("Score", "calls direct proxied")


class Path:
    """How clients reach a scene's servers. Directly, each connection goes to the next address."""

    def __init__(self, lab, scene, is_proxied):
        self.lab, self.scene, self.origins = lab, scene, scene.servers(lab)
        hosts = ", ".join(f"api.test={origin.address[0]}" for origin in self.origins)
        self.proxy = lab.stock_proxy(dns_hosts=hosts, log_access="off") if is_proxied else None

    def connect(self, number):
        origin = self.origins[number % len(self.origins)]
        if self.proxy and not origin.tls:
            return self.proxy.towards(origin)
        address = ("127.0.0.1", self.proxy.port) if self.proxy else origin.address
        wire = Wire(socket.create_connection(address), host=origin.authority)
        if self.proxy and wire.send(f"CONNECT {origin.authority} HTTP/1.1\r\n\r\n").head().status != 200:
            wire.close()
            raise ConnectionRefusedError
        return wire.start_tls(self.trusted(), origin.host, ["http/1.1"]) if origin.tls else wire

    def trusted(self):
        return self.lab.ca_file if self.proxy else self.lab.identity.certificate

    def by_curl(self, call):
        origin = self.origins[0]
        way = ["-x", self.proxy.url] if self.proxy else ["--connect-to", "::%s:%d" % origin.address]
        result = self.lab.run("curl", "-fsS", "--cacert", self.trusted(), *way, origin.url + call.path)
        return result.returncode == 0 and result.stdout == "ok"

    def is_good(self, number, call):
        if self.scene.uses_curl:
            return self.by_curl(call)
        try:
            with contextlib.closing(self.connect(number)) as wire:
                wire.sock.settimeout(call.patience)
                headers = {"X-Call": number, **call.headers}
                response = wire.request(call.method, call.path, headers, call.body).response()
        except (OSError, EOFError, ssl.SSLError):
            return False
        return self.scene.is_good(response)

    def play(self):
        """For each call, whether its answer was good; or None if retryd is excused."""
        calls, began = list(enumerate(self.scene.calls())), time.monotonic()
        clients = sorted({call.client for _, call in calls})
        self.scene.begin(self.origins)

        def client(turn):
            results = []
            for number, call in (each for each in calls if each[1].client == clients[turn]):
                time.sleep(max(0, began + call.due - time.monotonic()))
                sent, good = time.monotonic(), self.is_good(number, call)
                excused = call.teaches or self.scene.was_down(sent - OPEN_TIMEOUT - ATTEMPT_TIME, time.monotonic())
                results.append((number, None if excused and self.proxy and not good else good))
            return results
        return dict(result for results in in_parallel(len(clients), client) for result in results)


def compare(lab, scene_type, seed, is_long):
    paths = [Path(lab, scene_type(seed, is_long), is_proxied) for is_proxied in (False, True)]
    direct, proxied = in_parallel(2, lambda turn: paths[turn].play())
    counted = [number for number, good in proxied.items() if good is not None]
    return Score(len(counted), sum(direct[number] for number in counted), sum(proxied[number] for number in counted))
