"""What a request costs, beside the rivals."""
import functools

from . import proxies
from .load import Load
from .nginx import NginxOrigin
from .report import REQUEST_COLUMNS, TUNNEL_COLUMNS, Result, Target, at_most, figures
from .rounds import interleave, ratio
from .streams import TUNNELS, Source, Streams


def against_rivals(table, bound, leave_out=()):
    share = ratio(table, "cpu_us", "retryd", "nginx", "haproxy")
    columns = {figure: heading for figure, heading in REQUEST_COLUMNS.items() if figure not in leave_out}
    return Result(figures(table, columns),
                  [at_most("CPU per request over the better of nginx and HAProxy", share, bound)], charted=table)


def forwarding(stage, size, clients, bound):
    origin = NginxOrigin(stage)
    names = stage.chosen("retryd", "retryd-baseline", "retryd-log", "nginx", "haproxy", "squid", "tinyproxy")
    table = interleave(stage, names, lambda name: Load(
        proxies.start(stage, name, origin, work=size), origin, f"/{size}", clients))
    return against_rivals(table, bound)


def secure(stage, size, clients, bound, terminates):
    """The rivals stand at a base URL. So does retryd, unless it intercepts."""
    origin = NginxOrigin(stage, tls=True)

    def make_load(name):
        intercepts = terminates and not proxies.is_rival(name)
        proxy = proxies.start(stage, name, origin, work=size, base_url=not intercepts, terminates=terminates)
        ca_file = stage.ca_file if intercepts else origin.identity.certificate if terminates else None
        return Load(proxy, origin, f"/{size}", clients, ca_file=ca_file, base_url=not intercepts)
    # A crowd's connections would be closed as idle while the next crowd shakes hands.
    return against_rivals(interleave(stage, stage.chosen("retryd", "retryd-baseline", "nginx", "haproxy"), make_load,
                                     with_turns=clients < 1000), bound)


def tunnel(stage):
    source = Source(stage)
    table = interleave(stage, stage.chosen("retryd", "retryd-baseline", "squid", "tinyproxy"), lambda name: Streams(
        proxies.start(stage, name, source, work="large"), source), with_turns=False)
    share = ratio(table, "cpu_seconds", "retryd", "squid")
    return Result(figures(table, TUNNEL_COLUMNS), [at_most("CPU per GiB over Squid's", share, 0.5)])


def intercept(stage):
    origin = NginxOrigin(stage, tls=True)

    def make_load(name):
        if name == "retryd":
            ca_file = stage.ca_file
            proxy = proxies.start(stage, name, origin, terminates=True)
        else:
            ca_file = stage.folder / "mitmproxy/mitmproxy-ca-cert.pem"
            proxy = proxies.start(stage, name, origin)
        return Load(proxy, origin, clients=16, ca_file=ca_file)
    table = interleave(stage, stage.chosen("retryd", "mitmproxy"), make_load, with_turns=False)
    times = ratio(table, "rate", "retryd", "mitmproxy")
    met = times is not None and times >= 10
    return Result(figures(table), [Target("Requests a second over mitmproxy's", times, "at least 10", met, "{:.1f}")])


CASES = {"small": ("1 KiB, 64 clients", "small", 64), "crowd": ("1 KiB, 1,000 clients", "small", 1000),
         "large": ("1 MiB, 8 clients", "large", 8)}


def each_case(prefix, heading, measure, **options):
    return {prefix + name: (heading + title, functools.partial(
        measure, size=size, clients=clients, bound=1.0 if size == "large" else 0.92, **options))
        for name, (title, size, clients) in CASES.items()}


SCENARIOS = {
    **each_case("", "", forwarding),
    **each_case("to-tls-", "Cleartext to TLS: ", secure, terminates=False),
    **each_case("tls-", "TLS to TLS: ", secure, terminates=True),
    "tunnel": (f"CONNECT: {TUNNELS} tunnels, each an endless download", tunnel),
    "intercept": ("Intercepted HTTPS: 1 KiB, 16 kept-alive clients", intercept),
}
