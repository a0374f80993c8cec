"""Malformed requests and the `http` bounds: each gets its status and a count, and harms no one."""

import time
from contextlib import suppress

import pytest

from harness import Client, Reply, free_address, run, wait_until
from harness.metrics import bound_hits, read_metric

GET = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
POST = "POST / HTTP/1.1\r\nHost: a\r\n"
CHUNKS = POST + "Transfer-Encoding: chunked\r\n\r\n"

MALFORMED = {
    "not HTTP": "\x16\x03\x01\x02\x00\x01\x00\r\n\r\n",
    "no version": "GET /\r\n\r\n",
    "version 2 as text": "GET / HTTP/2.0\r\nHost: a\r\n\r\n",
    "space in the target": "GET /a b HTTP/1.1\r\nHost: a\r\n\r\n",
    "tab in the target": "GET /a\tb HTTP/1.1\r\nHost: a\r\n\r\n",
    "target without a slash": "GET a HTTP/1.1\r\nHost: a\r\n\r\n",
    "star for GET": "GET * HTTP/1.1\r\nHost: a\r\n\r\n",
    "connect": "CONNECT a:443 HTTP/1.1\r\nHost: a\r\n\r\n",
    "user in absolute form": "GET http://u@a/ HTTP/1.1\r\nHost: a\r\n\r\n",
    "no host": "GET / HTTP/1.1\r\n\r\n",
    "two hosts": "GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n",
    "path in the host": "GET / HTTP/1.1\r\nHost: a/b\r\n\r\n",
    "bare LF after the start": "GET / HTTP/1.1\nHost: a\r\n\r\n",
    "bare LF after a header": "GET / HTTP/1.1\r\nHost: a\nX: y\r\n\r\n",
    "bare LF at the end": "GET / HTTP/1.1\r\nHost: a\r\n\n",
    "bare CR": POST + "X: y\rContent-Length: 1\r\n\r\n",
    "NUL": POST + "X: a\0b\r\n\r\n",
    "folded line": POST + "X: a\r\n b\r\n\r\n",
    "folded coding": POST + "Transfer-Encoding:\r\n chunked\r\n\r\n0\r\n\r\n",
    "space before a colon": POST + "Content-Length : 1\r\n\r\na",
    "space before a name": "GET / HTTP/1.1\r\n Host: a\r\n\r\n",
    "name that is not ASCII": "GET / HTTP/1.1\r\né: a\r\nHost: a\r\n\r\n",
    "method that is not ASCII": "GÉT / HTTP/1.1\r\nHost: a\r\n\r\n",
    "no name": POST + ": a\r\n\r\n",
    "two lengths": POST + "Content-Length: 1\r\nContent-Length: 1\r\n\r\na",
    "listed lengths": POST + "Content-Length: 1, 1\r\n\r\na",
    "signed length": POST + "Content-Length: +1\r\n\r\na",
    "empty length": POST + "Content-Length:\r\n\r\n",
    "vast length": POST + "Content-Length: 99999999999999999999\r\n\r\n",
    "length and chunks": POST + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "chunks and length": POST + "Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n",
    "length, empty coding": POST + "Transfer-Encoding:\r\nContent-Length: 1\r\n\r\na",
    "other coding": POST + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
    "identity coding": POST + "Transfer-Encoding: identity\r\n\r\n",
    "chunked twice": POST + "Transfer-Encoding: chunked\r\n" * 2 + "\r\n0\r\n\r\n",
    "chunks in 1.0": "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "junk after a chunk": CHUNKS + "1\r\naXX0\r\n\r\n",
    "bare LF after a size": CHUNKS + "1\na\r\n0\r\n\r\n",
    "bare LF in an extension": CHUNKS + "1;a\nb\r\na\r\n0\r\n\r\n",
    "prefixed size": CHUNKS + "0x1\r\na\r\n0\r\n\r\n",
    "vast size": CHUNKS + "1" + "0" * 16 + "\r\na\r\n0\r\n\r\n",
    "folded trailer": CHUNKS + "0\r\nX: a\r\n b\r\n\r\n",
}


@pytest.fixture
def bounded(sluice):
    """A daemon with these bounds, which dies if it outgrows 400 MB or 30 s of CPU."""
    cap = {"ASAN_OPTIONS": "hard_rss_limit_mb=400:quarantine_size_mb=16"}

    def start(*limits, **http):
        wrapper = ["prlimit", "--cpu=30", *limits]
        return sluice(http=http, monitor=free_address(), environment=cap, wrapper=wrapper)

    return start


def answer_to(daemon, request, source=None):
    """The status of a refusal, which must be JSON and end the connection."""
    with daemon.connect(source) as connection:
        connection.send(request)
        response = connection.read_response()
        assert response.json()["error"]["request_id"] == response.headers["X-Request-Id"]
        assert response.headers["Cache-Control"] == "no-store"
        assert connection.at_end()
    return response.status


def test_ambiguous_framing_is_refused_and_harms_no_other_connection(bounded, upstream):
    daemon = bounded()
    neighbour = daemon.client()
    assert neighbour.get("/before").status == 200
    statuses = {name: answer_to(daemon, text + GET) for name, text in MALFORMED.items()}
    assert statuses == dict.fromkeys(MALFORMED, 400)
    assert neighbour.get("/after").status == 200
    assert [request.target for request in upstream.requests] == ["/before", "/after"]
    assert read_metric(daemon, "sluice_malformed_requests_total") == len(MALFORMED)


def test_unknown_expectation_is_a_417(bounded):
    assert answer_to(bounded(), POST + "Expect: miracles\r\n\r\n") == 417


def test_oversized_heads_are_refused(bounded):
    daemon = bounded()
    assert daemon.get("/", {"Cookie": "c" * 30_000}).status == 200
    assert answer_to(daemon, f"GET /{'a' * 40_000} HTTP/1.1\r\nHost: a\r\n\r\n") == 414
    assert answer_to(daemon, POST + "X: " + "x" * 50_000_000) == 431
    assert answer_to(daemon, POST + "X: y\r\n" * 300 + "\r\n") == 431
    assert answer_to(daemon, CHUNKS + "1;" + "e" * 100_000) == 431
    assert answer_to(daemon, CHUNKS + "0\r\nX: " + "x" * 100_000) == 431
    assert bound_hits(daemon, "max_header_bytes") == 5


def test_oversized_bodies_are_refused(bounded, upstream):
    daemon = bounded(max_body_bytes=1000)
    assert daemon.post("/", body=bytes(1000)).status == 200
    assert answer_to(daemon, POST + "Content-Length: 1001\r\n\r\n") == 413
    assert answer_to(daemon, CHUNKS + f"64\r\n{'a' * 100}\r\n" * 11 + "0\r\n\r\n") == 413
    assert (bound_hits(daemon, "max_body_bytes"), len(upstream.requests)) == (2, 1)


@pytest.mark.parametrize(
    "bound, start",
    [("header_timeout", POST + "X: "), ("body_timeout", POST + "Content-Length: 9999\r\n\r\n")],
)
def test_sender_that_trickles_gets_a_408(bounded, bound, start):
    daemon = bounded(**{bound: "400ms"})
    connection = daemon.connect()
    connection.send(start)
    wait_until(lambda: connection.send("x") or bound_hits(daemon, bound), "the time-out")
    assert connection.read_response().status == 408


def test_steady_upload_may_take_longer_than_the_body_timeout(bounded):
    connection = bounded(body_timeout="1s").connect()
    connection.send(POST + f"Content-Length: {15 * 2048}\r\n\r\n")
    for _ in range(15):
        connection.send(bytes(2048))
        time.sleep(0.1)
    assert connection.read_response().status == 200


def test_silent_and_idle_connections_are_closed(bounded):
    daemon = bounded(header_timeout="500ms", idle_timeout="200ms")
    silent, idle = daemon.connect(), daemon.connect()
    idle.send(GET)
    assert idle.read_response().status == 200
    assert idle.at_end() and silent.at_end()
    assert (bound_hits(daemon, "idle_timeout"), bound_hits(daemon, "header_timeout")) == (1, 1)


def test_reader_that_stalls_is_dropped(bounded, upstream):
    upstream.default = Reply(body=bytes(50_000_000))
    daemon = bounded(send_timeout="300ms")
    connection = daemon.connect()
    connection.send(GET)
    wait_until(lambda: bound_hits(daemon, "send_timeout"), "the time-out")
    with pytest.raises((EOFError, ConnectionResetError)):
        connection.read_response()


def test_pipelining_without_reading_is_held_back_and_dropped(bounded):
    daemon = bounded(send_timeout="300ms")
    daemon.reload(routes=[{"match": "/**", "auth": "required"}], plans={"pro": {}})
    connection = daemon.connect()
    with pytest.raises(ConnectionError):
        for _ in range(10_000):
            connection.send(GET * 1000)
    assert bound_hits(daemon, "send_timeout") == 1


def test_one_address_cannot_take_more_than_its_connections(bounded):
    daemon = bounded(max_connections_per_address=3)
    held = [daemon.client("127.0.0.2") for _ in range(3)]
    assert {client.get().status for client in held} == {200}
    assert answer_to(daemon, GET, "127.0.0.2") == 429
    assert daemon.get(source="127.0.0.3").status == 200
    assert {daemon.client().get().status for _ in range(5)} == {200}
    assert bound_hits(daemon, "max_connections_per_address") == 1

    held[0].close()
    wait_until(lambda: daemon.get(source="127.0.0.2").status == 200, "a free place")
    daemon.ctl("allow", "add", "127.0.0.2")
    assert {daemon.client("127.0.0.2").get().status for _ in range(5)} == {200}


def test_busy_server_answers_503_and_an_idle_connection_gives_way(bounded, upstream):
    daemon = bounded(max_connections=2)
    daemon.configure(workers=1)
    daemon.restart()
    upstream.on("/slow", lambda request: wait_until(lambda: released) and Reply())
    released = False
    held = [daemon.connect() for _ in range(2)]
    for connection in held:
        connection.send(GET.replace("/", "/slow", 1))
    wait_until(lambda: len(upstream.requests) == 2)
    assert answer_to(daemon, GET) == 503
    assert bound_hits(daemon, "max_connections") == 1

    released = True
    assert [connection.read_response().status for connection in held] == [200, 200]
    wait_until(lambda: daemon.get().status == 200, "an idle connection to give way")


def test_requests_wait_their_turn_when_upstream_connections_run_out(bounded, upstream):
    daemon = bounded("--nofile=128")
    assert "400 succeeded, 0 failed" in run("h2load", "-n", 400, "-m", 100, daemon.url).stdout
    assert read_metric(daemon, "sluice_upstream_waits_total") > 0
    assert len(upstream.connections) < 32


def test_few_descriptors_and_many_idle_clients_stop_nothing(bounded, stack):
    daemon = bounded("--nofile=64")
    for _ in range(100):
        daemon.connect()
    assert daemon.ctl_json("status")["version"]

    def is_served():
        with suppress(EOFError, ConnectionError), Client(daemon.address) as client:
            return client.get().status == 200

    wait_until(is_served, "a client with a request to get in")
    assert len(daemon.log.splitlines()) < 10
