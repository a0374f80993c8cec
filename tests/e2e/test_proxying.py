"""What passes between a client and the upstream over HTTP/1."""

import asyncio
import hashlib
import http.client
import os
import socket
import threading

import pytest
import websockets

from harness import Reply, Upstream, free_address, free_port, run, wait_until

CHUNKED = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
GET = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket"}


def allowing(count):
    limit = {"per": "address", "kind": "bucket", "rate": "1/h", "burst": count}
    return {"routes": [{"match": "/**", "reply": "bucket", "limits": {"all": limit}}]}


def test_request_and_response_arrive_whole(sluice, upstream):
    upstream.script(Reply(201, "made", [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]))
    response = sluice().post("/Ab/%43?x=1&y", {"X-Mine": "kept  as is"}, body="payload")
    assert (upstream.last.method, upstream.last.target) == ("POST", "/Ab/%43?x=1&y")
    assert (upstream.last.headers["X-Mine"], upstream.last.body) == ("kept  as is", b"payload")
    assert (response.status, response.reason, response.text) == (201, "Created", "made")
    assert response.headers.get_all("Set-Cookie") == ["a=1", "b=2"]
    assert "Date" in response.headers


@pytest.mark.parametrize("version", ["--http1.1", "--http2-prior-knowledge"])
def test_target_that_is_not_ascii_passes_and_meets_its_escaped_spellings_limit(
    sluice, upstream, version
):
    daemon = sluice(routes=[allowing(1)["routes"][0] | {"match": "/caf%C3%A9"}])
    run("curl", version, "--request-target", "/café?to=例", daemon.url)
    assert upstream.last.target == "/café?to=例"
    assert daemon.get("/caf%c3%a9").status == 429


def test_host_and_location_are_untouched(sluice, upstream):
    upstream.script(Reply(302, "", {"Location": "http://b.example/Next"}))
    response = sluice().get("/", {"Host": "b.example"})
    assert upstream.last.headers["Host"] == "b.example"
    assert response.headers["Location"] == "http://b.example/Next"


def test_absolute_form_names_the_host_and_is_limited_as_its_path(sluice, upstream):
    client = sluice(allowing(1)).client()
    assert client.get("http://b.example/x?y=1", {"Host": "other"}).status == 200
    assert (upstream.last.target, upstream.last.headers["Host"]) == ("/x?y=1", "b.example")
    assert client.get("HTTP://b.example").status == 429


def test_hop_by_hop_headers_stop_here_and_cannot_take_ours_with_them(sluice, upstream):
    upstream.script(Reply(headers={"Connection": "X-Back", "X-Back": "1", "Keep-Alive": "max=1"}))
    sent = {"Connection": "X-Hop, X-Forwarded-For, Host", "X-Hop": "1", "TE": "gzip"}
    response = sluice().get("/", sent | {"Upgrade": "h2c", "Proxy-Connection": "keep-alive"})
    assert not {"connection", "x-hop", "te", "upgrade"} & set(upstream.last.headers.names())
    assert upstream.last.headers["X-Forwarded-For"] == "127.0.0.1"
    assert upstream.last.headers["Host"] == "localhost"
    assert not {"connection", "x-back", "keep-alive"} & set(response.headers.names())


def test_upstreams_own_limit_header_is_replaced(sluice, upstream):
    upstream.script(Reply(headers={"x-ratelimit-remaining": "999"}))
    assert sluice(allowing(5)).get().headers.get_all("X-RateLimit-Remaining") == ["4"]


def test_bodiless_responses_keep_their_length_and_the_connection(sluice, upstream):
    upstream.script(Reply(body="12345"), Reply(204), Reply(304, headers={"Content-Length": "9"}))
    client = sluice().client()
    assert client.request("HEAD", "/").headers["Content-Length"] == "5"
    assert "Content-Length" not in client.get().headers
    assert client.get().headers["Content-Length"] == "9"
    assert client.get().text == "ok"
    assert len(upstream.connections) == 1


def test_refused_head_request_gets_no_body(sluice):
    client = sluice(allowing(1)).client()
    assert [client.request("HEAD", "/").status for _ in range(3)] == [200, 429, 429]


def test_interim_responses_are_passed_over(sluice, upstream):
    upstream.script(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + Reply().encode())
    assert sluice().get().text == "ok"


def test_pipelined_requests_are_answered_in_order_and_each_is_charged(sluice, upstream, store):
    upstream.default = lambda request: Reply(body=request.target + request.body.decode())
    connection = sluice(allowing(300)).connect()
    post = "POST /{} HTTP/1.1\r\nHost: a\r\nX-Pad: {}\r\nContent-Length: 1\r\n\r\n!\r\n"
    burst = "".join(post.format(number, "p" * 300) for number in range(310))
    threading.Thread(target=connection.send, args=[burst]).start()
    responses = [connection.read_response() for _ in range(310)]
    assert [each.text for each in responses[:300]] == [f"/{number}!" for number in range(300)]
    assert {each.status for each in responses[300:]} == {429}


def test_request_that_comes_a_byte_at_a_time_is_read_the_same(sluice, upstream):
    connection = sluice().connect()
    head = "POST /p HTTP/1.1\r\nHost: a\r\nEmpty:\r\nTransfer-Encoding: chunked\r\n\r\n"
    for byte in head + "2;x=y\r\nab\r\n1\r\nc\r\n0\r\nSum: 3\r\n\r\n":
        connection.send(byte)
    assert connection.read_response().status == 200
    assert (upstream.last.body, upstream.last.trailers["Sum"]) == (b"abc", "3")


def test_client_that_shuts_its_side_after_asking_is_answered(sluice):
    connection = sluice().connect()
    connection.send(GET + GET)
    connection.socket.shutdown(socket.SHUT_WR)
    assert [connection.read_response().text for _ in range(2)] == ["ok", "ok"]
    assert connection.at_end()


def test_http10_client_gets_no_chunks(sluice, upstream):
    upstream.script(Reply(), (CHUNKED + "3\r\nabc\r\n0\r\n\r\n").encode())
    connection = sluice().connect()
    connection.send("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
    assert connection.read_response().headers["Connection"] == "keep-alive"
    assert upstream.last.headers["Host"] == upstream.address
    connection.send("GET / HTTP/1.0\r\n\r\n")
    response = connection.read_response()
    assert "Transfer-Encoding" not in response.headers and response.body == b"abc"


def test_response_that_ends_by_closing_is_chunked_for_the_client(sluice, upstream):
    upstream.script(lambda request: request.connection.send("HTTP/1.0 200 OK\r\n\r\nall of it"))
    client = sluice().client()
    assert [client.get().text, client.get().text] == ["all of it", "ok"]


def test_trailers_pass_both_ways_but_never_ours(sluice, upstream):
    upstream.script((CHUNKED + "2\r\nok\r\n0\r\nDigest: d\r\n\r\n").encode())
    body = "1\r\na\r\n0\r\nSum: 1\r\nSluice-Plan: pro\r\nMax_Link_Life_Api: 9\r\n\r\n"
    response = sluice("tiers").post("/v1/links", {"Transfer-Encoding": "chunked"}, body=body)
    assert upstream.last.trailers.names() == ["sum"]
    assert response.trailers["Digest"] == "d"


def test_chunks_flow_as_they_come_and_a_client_that_leaves_frees_the_upstream(sluice, upstream):
    seen, freed = threading.Event(), threading.Event()

    def export(request):
        request.connection.send(CHUNKED + "5\r\nfirst\r\n")
        seen.wait(20)
        request.connection.send("6\r\nsecond\r\n")
        if request.connection.at_end():
            freed.set()

    upstream.script(export)
    with sluice().connect() as connection:
        connection.send(GET)
        connection.read_response_head()
        assert connection.read_chunk() == b"first"
        seen.set()
        assert connection.read_chunk() == b"second"
    assert freed.wait(20)


def test_client_that_cannot_be_written_to_frees_the_upstream(sluice, upstream, folder):
    freed = []
    upstream.script(
        lambda request: request.connection.send(CHUNKED)
        or freed.append(request.connection.at_end())
    )
    connection = sluice(listen=[f"unix:{folder}/in.sock"]).connect()
    connection.socket.shutdown(socket.SHUT_RD)
    connection.send(GET)
    assert wait_until(lambda: freed) == [True]


def test_large_bodies_arrive_intact_both_ways(sluice, upstream):
    upstream.default = lambda request: Reply(body=request.body)
    body = os.urandom(20_000_000)
    echoed = sluice().post("/", body=body).body
    assert hashlib.sha256(echoed).digest() == hashlib.sha256(body).digest()


@pytest.mark.parametrize("direction", ["download", "upload"])
def test_reader_that_stops_holds_back_the_sender(sluice, upstream, direction):
    total, sent = 1 << 30, []

    def pour(connection):
        connection.socket.settimeout(1)
        count = 0
        try:
            while count < total:
                count += connection.socket.send(bytes(1 << 20))
        except TimeoutError:
            sent.append(count)

    def answer(request):
        if direction == "download":
            request.connection.send(f"HTTP/1.1 200 OK\r\nContent-Length: {total}\r\n\r\n")
            pour(request.connection)
        wait_until(lambda: sent)

    upstream.reads_bodies = False
    upstream.script(answer)
    connection = sluice().connect()
    if direction == "download":
        connection.send(GET)
    else:
        connection.send(f"PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: {total}\r\n\r\n")
        pour(connection)
    # Only the buffers of the four sockets lie between the two ends.
    assert wait_until(lambda: sent)[0] < total // 8


def test_expect_is_answered_once_the_request_has_passed(sluice, upstream):
    daemon = sluice(allowing(1))
    head = "POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
    connection = daemon.connect()
    connection.send(head)
    assert connection.read_response().status == 100
    connection.send("hi")
    assert connection.read_response().status == 200
    assert upstream.last.body == b"hi" and "Expect" not in upstream.last.headers
    connection.send(head)
    assert connection.read_response().status == 429
    assert connection.at_end()


@pytest.mark.parametrize("size, chunked", [(900, 0), (70_000, 0), (5_000_000, 0), (5_000_000, 1)])
def test_refused_body_is_never_taken_for_a_request(sluice, upstream, size, chunked):
    daemon = sluice(routes=[{"match": "/free"}, *allowing(1)["routes"]])
    daemon.get()
    smuggled = b"GET /free HTTP/1.1\r\nHost: a\r\n\r\n"
    body = smuggled * (size // len(smuggled))
    client = http.client.HTTPConnection(daemon.address, timeout=20)
    client.request("POST", "/", iter([body]) if chunked else body)
    response = client.getresponse()
    assert response.status == 429 and b"RATE_LIMIT_EXCEEDED" in response.read()
    assert response.will_close == (size > 900)
    client.request("GET", "/free?last")
    assert client.getresponse().read() == b"ok"
    client.close()
    assert [request.target for request in upstream.requests] == ["/", "/free?last"]


def test_early_answer_of_the_upstream_reaches_a_client_that_is_still_sending(sluice, upstream):
    upstream.reads_bodies = False
    upstream.script(Reply(413, "too much"))
    response = sluice().post("/", body=bytes(30_000_000))
    assert (response.status, response.text) == (413, "too much")


def test_get_on_a_closing_pooled_connection_is_retried_and_charged_once(sluice, upstream):
    client = sluice(allowing(5)).client()
    upstream.script(Reply(), None)
    client.get()
    response = client.get("/again")
    assert (response.status, response.headers["X-RateLimit-Remaining"]) == (200, "3")
    assert [request.target for request in upstream.requests] == ["/", "/again", "/again"]


@pytest.mark.parametrize("body", ["", "link"])
def test_post_that_may_have_been_read_is_never_sent_twice(sluice, upstream, body):
    client = sluice(allowing(5)).client()
    upstream.script(Reply(), None)
    client.get()
    response = client.post("/make", body=body)
    assert (response.status, response.json()["error"]["code"]) == (502, "UPSTREAM_UNAVAILABLE")
    assert response.headers["X-RateLimit-Remaining"] == "3"
    assert len(upstream.requests) == 2


@pytest.mark.parametrize(
    "reply",
    [
        "nonsense\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
        "HTTP/1.1 200 OK\r\nX: " + "x" * 70_000 + "\r\n\r\n",
    ],
    ids=["junk", "two lengths", "length and chunks", "unasked upgrade", "huge head"],
)
def test_malformed_response_is_a_502(sluice, upstream, reply):
    upstream.script(reply.encode())
    client = sluice().client()
    assert [client.get().status, client.get().status] == [502, 200]


def test_bytes_after_a_response_never_answer_another_request(sluice, upstream):
    upstream.script(Reply(body="first").encode() + Reply(body="planted").encode())
    client = sluice().client()
    assert [client.get().text, client.get().text] == ["first", "ok"]


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_response_that_breaks_off_is_not_passed_off_as_whole(sluice, upstream, version):
    upstream.script(lambda request: request.connection.send(CHUNKED + "4\r\nhalf\r\n"))
    connection = sluice().connect()
    connection.send(f"GET / HTTP/{version}\r\nHost: a\r\n\r\n")
    with pytest.raises((EOFError, ConnectionResetError)):
        connection.read_response()


def test_http10_response_that_a_shutdown_cuts_is_not_passed_off_as_whole(sluice, upstream):
    upstream.script((CHUNKED + "4\r\nhalf\r\n").encode())
    daemon = sluice(http={"shutdown_timeout": "1ms"})
    connection = daemon.connect()
    connection.send("GET / HTTP/1.0\r\n\r\n")
    connection.read_response_head()
    daemon.stop()
    with pytest.raises(ConnectionResetError):
        connection.read_to_end()


def test_silent_upstream_is_a_504(sluice, upstream):
    upstream.script(lambda request: request.connection.at_end() and None)
    response = sluice(http={"upstream_timeout": "200ms"}).get()
    assert (response.status, response.json()["error"]["code"]) == (504, "upstream_timeout")


def test_stream_that_falls_silent_is_ended(sluice, upstream):
    upstream.script((CHUNKED + "1\r\na\r\n").encode())
    with pytest.raises(EOFError):
        sluice(http={"stream_timeout": "200ms"}).get()


def test_upstreams_share_the_load_and_one_that_is_down_is_skipped(sluice, upstream, stack, folder):
    by_name = stack.enter_context(Upstream())
    by_path = stack.enter_context(Upstream(f"unix:{folder}/app.sock"))
    names = [upstream.address, by_name.address.replace("127.0.0.1", "localhost"), by_path.address]
    client = sluice(upstream=names).client()
    assert {client.get().status for _ in range(9)} == {200}
    assert [len(each.requests) for each in (upstream, by_name, by_path)] == [3, 3, 3]

    upstream.stop()
    assert {client.get().status for _ in range(3)} == {200}
    assert {client.post("/", body="once").status for _ in range(6)} == {200}
    assert sum(request.body == b"once" for request in by_name.requests + by_path.requests) == 6


def test_upstream_that_refused_one_connection_gets_its_share_again(sluice, upstream, stack, folder):
    path = folder / "app.sock"
    flaky = stack.enter_context(Upstream(f"unix:{path}"))
    daemon = sluice(upstream=[flaky.address, upstream.address], workers=1)
    released = threading.Event()
    flaky.script(lambda _: released.wait(20) and Reply())
    held, client = daemon.connect(), daemon.client()
    held.send(GET)
    wait_until(lambda: flaky.requests)
    path.rename(folder / "away")
    assert {client.get().status for _ in range(2)} == {200} and "cannot connect" in daemon.log
    (folder / "away").rename(path)
    released.set()
    wait_until(lambda: client.get().status == 200 and len(flaky.requests) == 2, "its return")
    assert {client.get().status for _ in range(4)} == {200} and len(flaky.requests) == 4


def test_post_goes_to_the_next_upstream_when_none_of_it_was_sent(sluice, upstream):
    daemon = sluice(upstream=[free_address(), "unix:/nonexistent/app.sock", upstream.address])
    assert daemon.post("/", body="whole").status == 200
    assert upstream.last.body == b"whole"


def test_lone_upstream_is_used_the_moment_it_is_back(sluice, upstream):
    daemon = sluice()
    client = daemon.client()
    upstream.stop()
    assert client.get().status == 502
    assert f"cannot connect to upstream {upstream.address}: Connection refused" in daemon.log
    upstream.start()
    assert client.get().status == 200


def test_route_has_an_upstream_of_its_own(sluice, upstream, stack):
    other = stack.enter_context(Upstream())
    client = sluice(routes=[{"match": "/other/**", "upstream": [other.address]}]).client()
    client.get("/other/x"), client.get("/y")
    assert (other.last.target, upstream.last.target) == ("/other/x", "/y")


def test_listens_on_a_unix_socket_and_on_both_families(sluice, upstream, folder):
    port = free_port()
    daemon = sluice(listen=[f"unix:{folder}/in.sock", f"[::]:{port}"])
    assert daemon.get().status == 200
    for host, seen in [("127.0.0.1", "127.0.0.1"), ("[::1]", "::1")]:
        assert run("curl", "-s", f"http://{host}:{port}/").stdout == "ok"
        assert upstream.last.headers["X-Forwarded-For"] == seen


def test_websocket_costs_one_and_carries_messages_both_ways(sluice):
    address = free_address()
    daemon = sluice(allowing(2), upstream=[address])

    async def echo(peer):
        async for message in peer:
            await peer.send(message)

    async def talk():
        host, port = address.split(":")
        async with websockets.serve(echo, host, int(port), max_size=None):
            for remaining in "10":
                async with websockets.connect(f"ws://{daemon.address}/", max_size=None) as peer:
                    assert peer.response_headers["X-RateLimit-Remaining"] == remaining
                    for message in ["hello", GET, os.urandom(3_000_000)]:
                        await peer.send(message)
                        assert await peer.recv() == message
            with pytest.raises(websockets.InvalidStatusCode, match="429"):
                await websockets.connect(f"ws://{daemon.address}/")

    asyncio.run(talk())


def test_requests_are_still_limited_after_a_declined_upgrade(sluice, upstream):
    client = sluice(allowing(2)).client()
    assert [client.get("/", UPGRADE).status for _ in range(3)] == [200, 200, 429]
    assert upstream.last.headers["Upgrade"] == "websocket"
    assert len(upstream.requests) == 2
