"""Recording and replaying within the limits on memory."""
import json
import resource
import threading

import pytest

from lab.lab import in_parallel
from lab.origin import after, answer, raw, sequence
from lab.wire import eventually

LARGE_JSON = json.dumps([{"id": n, "token": "hunter2", "text": "x" * 30} for n in range(15_000)]).encode()


def recorder_of(lab, **settings):
    return lab.proxy(rig_enabled="on", rig_record="on", **settings)


def responses(recorder):
    return [entry["response"] for entry in recorder.api("har")["log"]["entries"]]


def download_in_step(lab, recorder, count, body):
    """Gives the memory in use while all downloads lack only their last byte."""
    go_on, barrier = threading.Event(), threading.Barrier(count)
    origin = lab.origin(sequence(raw(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body), body[:-1]),
                                 after(go_on), raw(body[-1:])))

    def download(_):
        wire = recorder.towards(origin).request()
        wire.response(to_head=True)
        start = wire.read(len(body) - 1)
        barrier.wait()
        used = recorder.api("status")["bounds"]["memory"]["used"]
        barrier.wait()
        go_on.set()
        assert start + wire.read(1) == body
        return used
    return max(in_parallel(count, download))


def test_recorded_downloads_stay_within_the_memory_limit_and_are_all_kept(lab):
    recorder, body = recorder_of(lab, limits_memory="4MiB", limits_spool_dir=lab.folder), b"0123456 " * 150_000
    assert download_in_step(lab, recorder, 8, body) < 4 << 20
    assert [each["content"]["text"] == body.decode() for each in responses(recorder)] == [True] * 8
    eventually(lambda: not any("retryd-spool" in each for each in recorder.descriptors()))


def test_with_no_room_on_disk_either_an_entry_says_that_it_lacks_its_body(lab):
    recorder = recorder_of(lab, limits_memory="4MiB", limits_spool_dir=lab.folder / "missing")
    assert download_in_step(lab, recorder, 3, b"x" * 3_000_000) < 4 << 20
    assert ["limits.memory" in each["_error"] for each in responses(recorder)] == [True] * 3


@pytest.mark.threads
def test_a_large_exchange_is_in_the_recording_as_soon_as_it_has_ended(lab):
    origin, recorder = lab.origin(answer(200, LARGE_JSON)), recorder_of(lab)
    recorder.fetch(origin, "POST", body=b"y" * 200_000)
    entry, = recorder.api("har")["log"]["entries"]
    assert entry["request"]["postData"]["text"] == "y" * 200_000
    assert entry["response"]["content"]["text"] == LARGE_JSON.decode().replace("hunter2", "REDACTED")


@pytest.mark.threads
def test_no_entry_from_before_a_reset_comes_after_it(lab):
    go_on = threading.Event()
    slow, recorder = lab.origin(sequence(after(go_on), 200)), recorder_of(lab)
    under_way = recorder.towards(slow).request()
    eventually(lambda: slow.requests)
    recorder.fetch(lab.origin(answer(200, LARGE_JSON)))
    recorder.api("reset", "POST")
    go_on.set()
    under_way.response()
    recorder.fetch(lab.origin(201))
    assert [each["status"] for each in responses(recorder)] == [201]


def test_a_daemon_stops_cleanly_while_entries_are_in_the_making(lab):
    origin, recorder = lab.origin(answer(200, LARGE_JSON)), recorder_of(lab)
    in_parallel(3, lambda _: recorder.fetch(origin))
    recorder.stop()


def har_of(contents):
    return json.dumps({"log": {"entries": [
        {"request": {"method": "GET", "url": f"http://a.test/{n}"}, "response": {"status": 200, "content": content}}
        for n, content in enumerate(contents)]}})


@pytest.mark.linux
@pytest.mark.parametrize("kind", ["large", "dense", "bodies", "stubs"])
def test_a_reload_refuses_files_that_would_not_fit_under_the_memory_cap(lab, kind):
    body = lab.scratch("body", b"x" * 4_000_000)
    har = lab.scratch("a.har", har_of({"large": [{"text": "x" * 60_000_000}], "dense": [[{}] * 2_000_000],
                                       "bodies": [{"_file": body.name}] * 200, "stubs": []}[kind]))
    stubs = "".join(f"[fault f{n}]\naction = status 200\nbody_file = {body}\n" for n in range(200 * (kind == "stubs")))
    proxy = lab.proxy(rig_enabled="on", env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    room = 150 << 20
    # A sanitizer has reserved terabytes already, and retryd leaves a quarter of any cap to its traffic.
    cap = ((proxy.memory_kib("VmData") << 10) + room) * 4 // 3
    resource.prlimit(proxy.process.pid, resource.RLIMIT_DATA, (cap, cap))
    error = proxy.reload(f"[rig]\nreplay = {har}\n{stubs}", status=400)["error"]
    assert "the memory that retryd may use" in error
    proxy.reload(f"[rig]\nreplay = {lab.scratch('b.har', har_of([{'text': 'fits'}]))}\n")


@pytest.mark.threads
def test_large_bodies_pick_their_own_answers_in_a_replay_though_other_clients_leave(lab):
    origin, recorder = lab.origin(lambda request: answer(200, request.body[-9:])(request)), recorder_of(lab)
    bodies = [json.dumps({"text": "x" * 200_000, "page": n}).encode() for n in range(3)]
    for body in bodies:
        recorder.fetch(origin, "POST", body=body)
    player = lab.proxy(rig_enabled="on", rig_replay=lab.scratch("kept.har", json.dumps(recorder.api("har"))))
    for body in reversed(bodies):
        player.towards(origin).request("POST", body=body).reset()
        assert player.fetch(origin, "POST", body=body).body == body[-9:]
    assert (player.fetch(origin, "POST", "/other", body=bodies[0]).status, len(origin.requests)) == (502, 3)
