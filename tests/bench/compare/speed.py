"""What a request costs, beside the rivals."""
import functools

from . import proxies
from .load import Load
from .nginx import NginxOrigin
from .report import TUNNEL_COLUMNS, Result, Target, at_most, figures
from .rounds import interleave, ratio
from .streams import TUNNELS, Source, Streams


def forwarding(stage, size, clients, bound):
    origin = NginxOrigin(stage)
    names = stage.chosen("retryd", "retryd-baseline", "retryd-log", "retryd-curl", "nginx", "haproxy", "squid",
                         "tinyproxy")
    table = interleave(stage, names, lambda name: Load(
        proxies.start(stage, name, origin, work=size), origin, f"/{size}", clients))
    share = ratio(table, "cpu_us", "retryd", "nginx", "haproxy")
    return Result(figures(table), [at_most("CPU per request over the better of nginx and HAProxy", share, bound)],
                  charted=table)


def tunnel(stage):
    source = Source(stage)
    table = interleave(stage, stage.chosen("retryd", "retryd-baseline", "squid", "tinyproxy"), lambda name: Streams(
        proxies.start(stage, name, source, work="large"), source))
    share = ratio(table, "cpu_seconds", "retryd", "squid")
    return Result(figures(table, TUNNEL_COLUMNS), [at_most("CPU per GiB over Squid's", share, 0.5)])


def intercept(stage):
    origin = NginxOrigin(stage, tls=True)

    def make_load(name):
        if name == "retryd":
            ca_file = stage.folder / "ca/ca.pem"
            proxy = proxies.start(stage, name, origin, settings={
                "tls.intercept": "*", "tls.ca_dir": ca_file.parent, "tls.trust": origin.identity.certificate})
        else:
            ca_file = stage.folder / "mitmproxy/mitmproxy-ca-cert.pem"
            proxy = proxies.start(stage, name, origin)
        return Load(proxy, origin, clients=16, ca_file=ca_file)
    table = interleave(stage, stage.chosen("retryd", "mitmproxy"), make_load)
    times = ratio(table, "rate", "retryd", "mitmproxy")
    met = times is not None and times >= 10
    return Result(figures(table), [Target("Requests a second over mitmproxy's", times, "at least 10", met, "{:.1f}")])


SCENARIOS = {
    "small": ("1 KiB, 64 clients", functools.partial(forwarding, size="small", clients=64, bound=0.95)),
    "crowd": ("1 KiB, 1,000 clients", functools.partial(forwarding, size="small", clients=1000, bound=0.85)),
    "large": ("1 MiB, 8 clients", functools.partial(forwarding, size="large", clients=8, bound=0.70)),
    "tunnel": (f"CONNECT: {TUNNELS} tunnels, each an endless download", tunnel),
    "intercept": ("Intercepted HTTPS: 1 KiB, 16 kept-alive clients", intercept),
}
