"""What clients and origins have seen, to hold against the proxy's own account. It takes five bytes a request."""
import array
import collections
import json
import threading

from .mixture import NETWORKS

MAX_EXTRA_REQUESTS = 10_000
ENDINGS = [None, "200", "503", "kept", "cut", "left", "refused", "unanswered", "stale", "injected", "torn"]
# The outcomes that the log may give for what a client saw. One that has all it wants may be quick to leave.
OUTCOMES_FOR = {"200": {"ok", "recovered", "cancelled"}, "503": {"failed", "cancelled"}, "cut": {"failed"},
                "kept": {"failed"}, "refused": {"failed", "rejected"}, "unanswered": set(),
                "stale": {"recovered", "cancelled"}, "injected": {"failed", "cancelled"}, "torn": {"failed"}}


def counts_of(record):
    """What a record adds to each counter."""
    kinds = collections.Counter(attempt["kind"] for attempt in record["attempts"])
    resumes = sum(attempt["kind"] == "resume" and attempt.get("status") in (200, 206)
                  and attempt.get("error") != "not_resumed" for attempt in record["attempts"])
    retries = kinds["retry"] + kinds["resume"]
    return {record["outcome"]: 1, "attempts_total": record["attempt_count"], "retries_total": retries,
            "hedges_total": kinds["hedge"], "resumes_total": resumes, "give_ups_total": record["reason"] is not None,
            "retry_delay_seconds_count": retries, "request_duration_seconds_count": 1}


def is_true(record, ending):
    # A client's own network may go offline between the last byte and the record, whichever comes first.
    if NETWORKS.get(record.get("shard")) == "client":
        if record["outcome"] in ("ok", "recovered") and ending in ("cut", "torn") or record.get("injected") in NETWORKS:
            return True
    mark = {"torn": "injected", "stale": "stale"}.get(ending)
    return ending == "left" or record["outcome"] in OUTCOMES_FOR[ending] and (not mark or mark in record)


def says_why(record):
    return record["reason"] or record["detail"] or record.get("injected")


class Ledger:
    def __init__(self, requests, at_once, features):
        """The run goes on past `requests` while one of the `features` has not come into play."""
        self.wanted, self.features, self.issued = requests, features, 0
        self.room = 1 + requests + MAX_EXTRA_REQUESTS + at_once  # that many too many may be begun
        self.has_arrived, self.ending_of = bytearray(self.room), bytearray(self.room)
        self.endings, self.unnumbered, self.violations = collections.Counter(), collections.Counter(), []
        self.subjects, self.subject_of = {}, array.array("H", [0]) * self.room
        self.seen = collections.Counter()  # how often each feature came into play
        self.lock = threading.Lock()

    def missing_features(self):
        return [feature for feature in self.features if not self.seen[feature] + self.endings[feature]]

    def is_full(self):
        extra = self.issued - self.wanted
        return bool(self.violations) or extra >= MAX_EXTRA_REQUESTS or extra >= 0 and not self.missing_features()

    def next_number(self):
        with self.lock:
            self.issued += 1
            return self.issued

    def count_unnumbered(self, method):
        with self.lock:
            self.unnumbered[method] += 1

    def require(self, condition, number, complaint):
        if not condition:
            self.violations.append(f"request {number}: {complaint}")

    def saw(self, *features):
        with self.lock:
            self.seen.update(features)

    def asked_for(self, number, subject):
        """Requests with the same subject may share a stale answer."""
        with self.lock:
            self.subject_of[number] = self.subjects.setdefault(subject, len(self.subjects) + 1)

    def arrived(self, number, kind, repeatable):
        """Returns whether it is the first time."""
        with self.lock:
            if is_again := self.has_arrived[number]:
                self.require(repeatable, number, f"a POST that may not be repeated arrived twice ({kind})")
                self.seen[f"{kind} repeated"] += 1
            self.has_arrived[number] = True
        return not is_again

    def ended(self, number, ending):
        with self.lock:
            self.endings[ending] += 1
            self.ending_of[number] = ENDINGS.index(ending)

    def audit_log(self, path):
        """Checks that each request has one record, and a true one. Returns the sums that the metrics must show."""
        sums, unnumbered, is_logged = collections.Counter(), collections.Counter(), bytearray(self.room)
        with path.open() as lines:
            for record in map(json.loads, lines):
                sums.update(counts_of(record))
                if not record["request_id"]:
                    unnumbered[record["method"]] += 1
                    continue
                number = int(record["request_id"])
                ending = ENDINGS[self.ending_of[number]]
                self.require(not is_logged[number], number, "it has two records")
                self.require(is_true(record, ending), number, f"{ending}, but logged {record}")
                self.require(record["outcome"] not in ("failed", "rejected") or says_why(record), number,
                             f"no reason in {record}")
                is_logged[number] = True
        # A greeting that has taken a retry is a second record of its CONNECT.
        greetings = unnumbered["CONNECT"] - self.unnumbered["CONNECT"]
        assert unnumbered == self.unnumbered + collections.Counter(CONNECT=max(0, greetings)), (
            f"sent {self.unnumbered}, but logged {unnumbered}")
        assert greetings < self.unnumbered["CONNECT"] / 2
        for number in range(1, self.issued + 1):
            # A reset can destroy a request before the proxy has read it, and so can the close of an idle connection.
            ending = ENDINGS[self.ending_of[number]]
            may_be_unseen = ending in ("left", "unanswered", "torn") and not self.has_arrived[number]
            self.require(is_logged[number] or may_be_unseen, number, "it has no record")
        assert not self.violations, "\n".join(self.violations)
        return sums
