"""A client that also sends GraphQL and gRPC, shares URLs with others, and puts its requests in shards."""
from .client import Ask, Client
from .content import GRAPHQL_KINDS, GRPC_KINDS, content, draw_size, grpc_message, upload
from .mixture import SHARDS, TORN_SHARDS

LARGE_SIZES = [70_000, 200_000, 400_000]  # the last is too large to be looked into
GRPC = {"Content-Type": "application/grpc", "TE": "trailers"}


class MixedClient(Client):
    def draw(self, number):
        dice = self.dice
        has_grpc = self.speaks_http2 and self.origin.http2 is not None
        kind = dice.choice(["plain", "plain", "shared", "shared", *GRAPHQL_KINDS, *GRPC_KINDS * 2 * has_grpc])
        if kind == "plain":
            ask = super().draw(number)
        else:
            ask = self.draw_shared(number) if kind == "shared" else self.draw_post(number, kind)
        # Few subjects make for many stale answers.
        if shard := dice.choice([None, None, "commute"] if kind == "shared" else [None, "flicker", *SHARDS]):
            ask.headers["Retryd-Shard"] = shard
        if shard == "flicker":
            return ask._replace(path=f"/flicker{ask.path}")
        if shard == "commute":  # on a busy machine no attempt outlasts a phase, and the proxy would try for 9 s
            ask.headers["Retryd-Timeout"] = "300ms"
        if kind == "shared":
            self.ledger.asked_for(number, (self.origin.url, ask.path, ask.headers["X-Tenant"], shard))
        return ask

    def draw_shared(self, number):
        size, method = self.dice.choice([300, 70_000]), "DELETE" if self.dice.random() < 0.02 else "GET"
        headers = {"X-Request-Id": number, "X-Tenant": self.dice.choice("ab"),
                   "Retryd-Max-Retries": self.dice.choice([0, 0, 1])}
        return Ask(number, "shared", method, f"/shared/page/0/{size}", headers, b"", size)

    def draw_post(self, number, kind):
        upload_size = self.dice.choice(LARGE_SIZES) if self.dice.random() < 0.15 else draw_size(self.dice)
        headers = {"X-Request-Id": number, **(GRPC if kind in GRPC_KINDS else {"Content-Type": "application/json"})}
        size = draw_size(self.dice)
        return Ask(number, kind, "POST", f"/{kind}/{number}/{upload_size}/{size}", headers,
                   upload(kind, number, upload_size), size)

    def check(self, ask, response):
        if response["Retryd-Injected"]:
            ending = self.check_injected(ask, response)
        elif response["Retryd-Stale"]:
            ending = self.check_stale(ask, response)
        elif ask.kind in GRPC_KINDS and response.status == 200 and not response["Proxy-Status"]:
            ending = self.check_call(ask, response)
        else:
            ending = super().check(ask, response)
        if ending in ("200", "503", "cut"):
            self.ledger.saw(f"{ask.kind} by HTTP/{1 + self.speaks_http2} {self.origin.url.split(':')[0]}")
        return ending

    def check_injected(self, ask, response):
        name = response["Retryd-Injected"]
        kinds = {"busy-look": GRAPHQL_KINDS, "unavailable": GRPC_KINDS}.get(name, [ask.kind])
        self.ledger.require(ask.kind in kinds, ask.number, f"it was struck by {name}, which does not match it")
        notice = f"retryd: injected by the fault {name}\n".encode()
        self.check_body(ask, response, b"" if response["grpc-status"] else notice)
        return "injected" if response.whole else "cut"

    def check_stale(self, ask, response):
        ledger, earlier = self.ledger, int(response["X-Request-Id"])
        is_same = ask.kind == "shared" and ledger.subject_of[earlier] == ledger.subject_of[ask.number]
        ledger.require(is_same and ask.method == "GET" and earlier != ask.number and ledger.has_arrived[earlier],
                       ask.number, f"its stale answer is that of request {earlier}, which asked for something else")
        ledger.require(response.status == 200 and response.whole, ask.number, "its stale answer is no whole 200")
        self.check_body(ask, response, content(earlier, ask.size, int(response["ETag"][-2])))
        if ask.size > 65_536:
            ledger.saw("large stale answer")
        return "stale"

    def check_call(self, ask, response):
        ledger, number = self.ledger, ask.number
        if (response["grpc-message"] or "").startswith("retryd: "):  # the upstream reset its stream
            ledger.require(response["grpc-status"] != "0" and response["Retryd-Reason"], number,
                           f"its failure has no reason: {response.headers}")
            return "refused"
        ledger.require(response["X-Request-Id"] == str(number), number, "it got the answer to another call")
        if response["grpc-status"]:
            ledger.require(response["grpc-status"] == "14" and response["Retryd-Reason"], number,
                           f"its status is wrong or has no reason: {response.headers}")
            return "503" if response.whole else "cut"
        if dict(response.trailers).get("grpc-message", "").startswith("retryd: "):  # the connection was lost
            ledger.require(dict(response.trailers)["grpc-status"] == "14", number, f"it lost with {response.trailers}")
            response.whole = False
        self.check_body(ask, response, grpc_message(content(number, ask.size)))
        ledger.require(not response.whole or response.trailers == [("grpc-status", "0")], number,
                       f"its call ended with {response.trailers}")
        return "200" if response.whole else "cut"

    def without_answer(self, ask, error):
        return "torn" if ask.headers.get("Retryd-Shard") in TORN_SHARDS else super().without_answer(ask, error)
