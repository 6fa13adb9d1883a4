"""Names resolve as they do for other programs."""
from lab.names import SERVFAIL
from lab.preload import preload
from lab.wire import eventually


def ask(proxy, name, origin):
    return proxy.connect(prefix=f"http://{name}:{origin.port}").request()


def test_the_system_resolves_names_and_one_that_hangs_holds_nothing_up(lab):
    origin, proxy = lab.origin(), lab.proxy(dns_servers=None, env=preload(lab, "names"))
    for number in range(20):
        ask(proxy, f"hang{number}.test", origin)
    eventually(lambda: proxy.api("status")["active_requests"] == 20)
    assert ask(proxy, "printer.local", origin).response().status == 200
    assert "dns_error" in ask(proxy, "other.local", origin).response()["Proxy-Status"]
    assert lab.dns.asked == []


def test_a_search_domain_whose_server_fails_does_not_end_the_search(lab):
    lab.dns.records.update({"db.broken.test": SERVFAIL})
    origin, proxy = lab.origin(), lab.proxy(env={"LOCALDOMAIN": "broken.test"})
    assert ask(proxy, "db", origin).response().verdict == (200, 1, None)
    assert lab.dns.asked[0] == "db.broken.test" and lab.dns.asked[-1] == "db"
