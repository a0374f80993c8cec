"""HTTP/2 from clients: the same verdicts as HTTP/1.1, and bounds of its own."""

import json
import os
import re
import signal
import socket
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import h2.config
import h2.connection
import h2.events as events
import pytest
from h2.errors import ErrorCodes
from h2.settings import SettingCodes

from harness import Reply, free_address, is_listening, run, wait_until
from harness.metrics import bound_hits
from harness.places import split_address

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


class Peer:
    """An HTTP/2 client in clear text, which will also send what the protocol forbids."""

    def __init__(self, daemon, source=None):
        lax = {"validate_outbound_headers": False, "normalize_outbound_headers": False}
        self.h2 = h2.connection.H2Connection(
            h2.config.H2Configuration(header_encoding="utf-8", **lax)
        )
        self.socket = daemon.connect(source).socket
        self.streams = defaultdict(
            lambda: SimpleNamespace(headers={}, body=b"", trailers={}, ended=False, reset=None)
        )
        self.goaway = None
        self.acknowledges = True
        self.h2.initiate_connection()

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def ask(self, path="/", headers=(), method="GET", end=True):
        number = self.h2.get_next_available_stream_id()
        start = [(":method", method), (":scheme", "http"), (":authority", "a"), (":path", path)]
        self.h2.send_headers(number, [*start, *headers], end_stream=end)
        return number

    def pour(self, number, most):
        """Sends what the windows allow of a body, and returns how much."""
        sent = 0
        while size := min(self.h2.local_flow_control_window(number), 16384, most - sent):
            self.h2.send_data(number, bytes(size))
            sent += size
        return sent

    def receive(self):
        self.flush()
        data = self.socket.recv(65536)
        assert data, "the connection was closed"
        for event in self.h2.receive_data(data):
            stream = self.streams[getattr(event, "stream_id", 0)]
            if isinstance(event, (events.ResponseReceived, events.InformationalResponseReceived)):
                stream.headers = dict(event.headers)
            elif isinstance(event, events.TrailersReceived):
                stream.trailers = dict(event.headers)
            elif isinstance(event, events.DataReceived):
                stream.body += event.data
                if self.acknowledges:
                    self.h2.acknowledge_received_data(len(event.data), event.stream_id)
            elif isinstance(event, events.StreamEnded):
                stream.ended = True
            elif isinstance(event, events.StreamReset):
                stream.reset = event.error_code
            elif isinstance(event, events.ConnectionTerminated):
                self.goaway = event.error_code

    def until(self, condition):
        while not condition():
            self.receive()

    def result(self, number):
        stream = self.streams[number]
        self.until(lambda: stream.ended or stream.reset is not None)
        return stream

    def status(self, number):
        return int(self.result(number).headers[":status"])


def test_streams_of_one_connection_are_limited_exactly(sluice, upstream, store):
    peer = Peer(sluice("tiers"))
    asked = [peer.ask("/v1/links", method="POST") for _ in range(20)]
    assert sorted(map(peer.status, asked)) == [200] * 4 + [429] * 16
    refusal = peer.result(asked[-1])
    assert refusal.headers["retry-after"] == str(
        json.loads(refusal.body)["error"]["retryAfterSeconds"]
    )
    assert refusal.headers["x-ratelimit-limit"] == "4"
    assert len(upstream.requests) == 4


def test_curl_moves_large_bodies_over_tls(sluice, upstream, authority, folder):
    daemon = sluice(listen=[{"address": free_address(), "tls": [authority.issue().config]}])
    upstream.default = lambda request: Reply(body=request.body)
    (folder / "sent").write_bytes(os.urandom(20_000_000))
    transfer = [
        "--data-binary",
        f"@{folder}/sent",
        "-o",
        folder / "echoed",
        "-w",
        "%{http_version}",
    ]
    shown = run("curl", "-s", "--cacert", authority.cert, *transfer, f"https://{daemon.address}/")
    assert shown.stdout == "2"
    assert (folder / "echoed").read_bytes() == (folder / "sent").read_bytes()


def test_curl_reads_a_whole_refusal_of_a_large_upload(sluice, folder):
    daemon = sluice("quota")
    (folder / "sent").write_bytes(bytes(5_000_000))
    upload = ["--http2-prior-knowledge", "--data-binary", f"@{folder}/sent"]
    shown = run("curl", "-sS", *upload, f"{daemon.url}/v1/links").stdout
    assert json.loads(shown)["error"]["code"] == "unauthorized"


@pytest.mark.threads
def test_h2load_loses_no_request(sluice, upstream):
    shown = run("h2load", "-n", 600, "-c", 4, "-m", 10, sluice().url).stdout
    assert "600 succeeded, 0 failed" in shown and len(upstream.requests) == 600


def test_request_is_put_in_http1_terms(sluice, upstream):
    upstream.script(CHUNKED + b"2\r\nok\r\n0\r\nDigest: d\r\n\r\n")
    peer = Peer(sluice())
    headers = [("cookie", "a=1"), ("cookie", "b=2"), ("te", "trailers"), ("expect", "100-continue")]
    number = peer.ask("/Up?x", headers, "PUT", end=False)
    peer.until(lambda: peer.streams[number].headers.get(":status") == "100")
    peer.h2.send_data(number, b"body")
    peer.h2.send_headers(number, [("sum", "4"), ("sluice-plan", "pro")], end_stream=True)
    response = peer.result(number)
    assert (response.body, response.trailers) == (b"ok", {"digest": "d"})
    assert "transfer-encoding" not in response.headers
    request = upstream.last
    assert (request.target, request.headers["Host"], request.body) == ("/Up?x", "a", b"body")
    assert (request.headers["Cookie"], request.trailers.fields) == ("a=1; b=2", [("sum", "4")])


def test_head_gets_the_length_and_no_body(sluice):
    peer = Peer(sluice())
    response = peer.result(peer.ask(method="HEAD"))
    assert (response.headers["content-length"], response.body) == ("2", b"")


@pytest.mark.parametrize(
    "path, headers, method",
    [
        ("/", [("transfer-encoding", "chunked")], "POST"),
        ("/", [("content-length", "5")], "POST"),
        ("/", [("content-length", "0"), ("content-length", "0")], "POST"),
        ("/", [("x", "a\r\nSluice-Plan: pro")], "GET"),
        ("/", [("x: a\r\ny", "b")], "GET"),
        ("/", [("connection", "x-forwarded-for")], "GET"),
        ("/", [("host", "b")], "GET"),
        ("/ HTTP/1.1\r\nHost: a\r\n\r\nGET /", [], "GET"),
        ("/a b", [], "GET"),
        ("http://b/", [], "GET"),
        ("/", [], "GET /admin"),
        ("/", [], "post"),
    ],
)
def test_what_http1_would_misread_is_refused(sluice, upstream, path, headers, method):
    peer = Peer(sluice())
    refused = peer.result(peer.ask(path, headers, method))
    assert refused.reset == ErrorCodes.PROTOCOL_ERROR or refused.headers[":status"] == "400"
    assert peer.status(peer.ask("/next")) == 200
    assert [request.target for request in upstream.requests] == ["/next"]


def test_response_that_breaks_off_resets_only_its_stream(sluice, upstream):
    upstream.script(lambda request: request.connection.send(CHUNKED + b"4\r\nhalf\r\n"))
    peer = Peer(sluice())
    assert peer.result(peer.ask()).reset == ErrorCodes.INTERNAL_ERROR
    assert peer.status(peer.ask()) == 200


def test_sizes_and_times_are_bounded_for_each_stream(sluice, upstream):
    http = {"max_header_bytes": 2000, "max_body_bytes": 1000, "body_timeout": "300ms"}
    daemon = sluice(http=http | {"send_timeout": "300ms"}, monitor=free_address())
    peer = Peer(daemon)
    assert peer.status(peer.ask(headers=[("x", "x" * 3000)])) == 431
    assert peer.status(peer.ask("/" + "a" * 3000)) == 414
    assert peer.status(peer.ask(method="POST", end=False)) == 408
    too_long = peer.ask(method="POST", end=False)
    peer.h2.send_data(too_long, bytes(1001))
    assert peer.status(too_long) == 413
    assert peer.status(peer.ask()) == 200

    upstream.default = Reply(body=bytes(1_000_000))
    peer.acknowledges = False
    assert peer.result(peer.ask()).reset == ErrorCodes.CANCEL
    bounds = ["max_header_bytes", "body_timeout", "max_body_bytes", "send_timeout"]
    assert [bound_hits(daemon, bound) for bound in bounds] == [2, 1, 1, 1]


def test_uploads_that_wait_do_not_stall_their_neighbour(sluice, upstream, stack):
    address = free_address()
    # With its queue full, this server leaves every further connection unanswered.
    stack.enter_context(socket.create_server(split_address(address), backlog=0))
    stack.enter_context(socket.create_connection(split_address(address)))
    routes = [{"match": "/waits", "upstream": [address]}]
    peer = Peer(sluice(routes=routes, http={"connect_timeout": "1min"}))
    assert peer.status(peer.ask()) == 200
    waiting = [peer.ask("/waits", method="POST", end=False) for _ in range(20)]
    for number in waiting:
        peer.pour(number, 1 << 20)
    upload, left = peer.ask(method="POST", end=False), 1 << 20
    while left := left - peer.pour(upload, left):
        peer.receive()
    peer.h2.end_stream(upload)
    assert peer.status(upload) == 200 and len(upstream.last.body) == 1 << 20
    assert not any(peer.streams[number].headers for number in waiting)


def test_client_that_is_slow_to_download_is_still_heard(sluice, upstream):
    stalled = threading.Event()

    def export(request):
        request.connection.send("HTTP/1.1 200 OK\r\n\r\n")
        request.connection.socket.settimeout(0.2)
        with suppress(TimeoutError):
            while request.connection.socket.send(bytes(1 << 20)):
                pass
        stalled.set()

    upstream.script(export)
    peer = Peer(sluice())
    number = peer.ask()
    for window in (None, number):
        peer.h2.increment_flow_control_window(1 << 30, window)
    peer.flush()
    assert stalled.wait(20)
    peer.ask("/next")
    peer.flush()
    wait_until(lambda: upstream.last.target == "/next", "the next request")


def test_end_of_a_response_waits_only_so_long_for_the_window(sluice, upstream):
    upstream.script(CHUNKED + b"0\r\n\r\n")
    peer = Peer(sluice(http={"send_timeout": "100ms"}))
    peer.h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 0})
    assert peer.result(peer.ask()).reset == ErrorCodes.CANCEL


def test_streams_past_the_bound_are_refused(sluice):
    daemon = sluice(http={"max_streams": 3}, monitor=free_address())
    peer = Peer(daemon)
    asked = [peer.ask() for _ in range(5)]
    assert [peer.result(each).reset for each in asked] == [None] * 3 + [
        ErrorCodes.REFUSED_STREAM
    ] * 2
    assert bound_hits(daemon, "max_streams") == 2


def test_rapid_resets_end_the_connection_and_reach_no_upstream(sluice, upstream):
    daemon = sluice(http={"max_stream_resets": 50}, monitor=free_address())
    peer = Peer(daemon)
    for _ in range(200):
        peer.h2.reset_stream(peer.ask())
    peer.until(lambda: peer.goaway is not None)
    assert peer.goaway == ErrorCodes.ENHANCE_YOUR_CALM
    assert bound_hits(daemon, "max_stream_resets") == 1 and not upstream.requests


def test_headers_that_never_end_close_the_connection(sluice):
    daemon = sluice(http={"header_timeout": "300ms"}, monitor=free_address())
    peer = Peer(daemon)
    assert peer.status(peer.ask()) == 200
    peer.flush()
    peer.socket.sendall(b"\0\0\1\1\0\0\0\0\3\x82")  # HEADERS without END_HEADERS
    peer.until(lambda: peer.goaway is not None)
    assert bound_hits(daemon, "header_timeout") == 1


def test_idle_connection_is_told_to_go(sluice):
    peer = Peer(sluice(http={"idle_timeout": "300ms"}))
    assert peer.status(peer.ask()) == 200
    peer.until(lambda: peer.goaway is not None)
    assert peer.goaway == ErrorCodes.NO_ERROR


def test_cancelled_stream_frees_its_upstream(sluice, upstream):
    freed = []
    upstream.script(lambda request: freed.append(request.connection.at_end()))
    peer = Peer(sluice())
    number = peer.ask()
    peer.flush()
    wait_until(lambda: upstream.requests)
    peer.h2.reset_stream(number)
    peer.flush()
    assert wait_until(lambda: freed) == [True]


def test_banned_client_reads_its_refusal_and_is_then_told_to_go(sluice):
    daemon = sluice()
    daemon.ctl("ban", "add", "127.0.0.2")
    peer = Peer(daemon, "127.0.0.2")
    assert b"address_banned" in peer.result(peer.ask()).body
    peer.until(lambda: peer.goaway is not None)


def test_sigterm_says_goaway_and_finishes_the_stream_in_flight(sluice, upstream):
    daemon = sluice()
    upstream.default = lambda _: wait_until(lambda: not is_listening(daemon.address)) and Reply()
    commands = [["nghttp", "-v"], ["curl", "-sS", "--http2-prior-knowledge"]]
    with ThreadPoolExecutor() as pool:
        nghttp, curl = (pool.submit(run, *command, daemon.url) for command in commands)
        wait_until(lambda: len(upstream.requests) == 2)
        daemon.process.signal(signal.SIGTERM)
    assert re.search("recv GOAWAY.*NO_ERROR.*:status: 200", nghttp.result().stdout, re.DOTALL)
    assert curl.result().stdout == "ok" and daemon.process.wait() == 0


def test_stream_that_crosses_the_goaway_of_a_takeover_is_served(sluice, upstream):
    upstream.script(lambda _: wait_until(lambda: len(upstream.requests) == 2) and Reply())
    daemon = sluice()
    peer = Peer(daemon)
    peer.ask()
    peer.until(lambda: peer.h2.remote_settings.max_concurrent_streams == 128)
    peer.ask("/crossing")
    on_its_way = peer.h2.data_to_send()
    daemon.start("--takeover")
    peer.until(lambda: peer.goaway is not None)
    peer.socket.sendall(on_its_way)
    wait_until(lambda: upstream.requests and upstream.last.target == "/crossing", "the stream")


# Keeps eight POSTs going, and moves to a new session at a GOAWAY. Node itself refuses a stream
# that it had queued and not yet sent by then; any other error is fatal.
NODE_CLIENT = """
const connect = () => require("http2").connect(process.argv[1]).once("goaway", () => {
  session = connect();
  sessions++;
});
let session = connect(), sessions = 1, answered = 0, left = 40;
const post = () => new Promise((resolve, reject) => {
  const stream = session.request({ ":method": "POST", ":path": "/" });
  stream.on("error", (error) => error.message.includes("REFUSED_STREAM") || reject(error));
  stream.on("response", (head) => (answered += head[":status"] === 200)).on("close", resolve);
  stream.resume().end("x");
});
const ask = async () => { while (sessions === 1 || left-- > 0) await post(); };
Promise.all(Array.from({ length: 8 }, ask)).then(() => (console.log(answered), session.close()));
"""


@pytest.mark.threads
def test_takeover_moves_a_busy_client_over_and_loses_no_stream(sluice, upstream):
    daemon = sluice()
    with ThreadPoolExecutor() as pool:
        node = pool.submit(run, "node", "-e", NODE_CLIENT, daemon.url)
        wait_until(lambda: len(upstream.requests) > 20)
        daemon.take_over()
    assert int(node.result().stdout) == len(upstream.requests)
