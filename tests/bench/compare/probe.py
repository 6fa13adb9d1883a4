"""A steady client beside a load. It is a program of its own, so that the load's Python does not delay it.

    probe.py PROXY_PORT URL_PREFIX

It asks 100 times a second, every tenth time on a new connection. At SIGTERM it prints its times and failures as JSON.
"""
import itertools
import json
import signal
import socket
import sys
import time

from lab.wire import Wire

GAP_SECONDS, NEW_EVERY = 0.01, 10


def main(port, prefix):
    stop, times, failures, kept, due = [], [], [], None, time.monotonic()
    signal.signal(signal.SIGTERM, lambda *_: stop.append(True))
    print(flush=True)
    for number in itertools.takewhile(lambda _: not stop, itertools.count(1)):
        due += GAP_SECONDS
        is_behind = time.monotonic() > due
        time.sleep(max(0, due - time.monotonic()))
        began = due if is_behind else time.monotonic()  # a stall counts for each request that it has put off
        try:
            is_new = not kept or number % NEW_EVERY == 0
            wire = Wire(socket.create_connection(("127.0.0.1", port)), prefix=prefix) if is_new else kept
            response = wire.request(path="/small").response()
            failures += [response.body.decode()] if response.status != 200 else []
            kept = kept or wire
            if wire is not kept:
                wire.close()
        except (OSError, EOFError) as error:
            failures.append(repr(error))
            kept = None
        times.append(time.monotonic() - began)
    print(json.dumps({"seconds": times, "failures": failures}))


main(int(sys.argv[1]), sys.argv[2])
