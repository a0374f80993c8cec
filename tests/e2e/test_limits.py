"""Shadow mode, counted statuses, escalation, CORS and the headers that cross the proxy."""

import time

from harness import Reply

ORIGIN = {"Origin": "https://app.example"}
ABUSER = {"X-Forwarded-For": "198.51.100.7"}
ESCALATE = {"rate": "1/h", "burst": 3, "ban": "10m"}


def limited(rate, reply="plain", **fields):
    limit = {"per": "address", "kind": "rolling", "rate": rate} | fields
    return {"routes": [{"match": "/**", "reply": reply, "limits": {"hour": limit}}]}


def test_shadow_mode_forwards_everything_until_it_is_turned_off(sluice, upstream):
    daemon = sluice("tiers", shadow=True, trusted_proxies=["127.0.0.1"], escalate=ESCALATE)

    assert [daemon.post("/v1/links", ABUSER).status for _ in range(10)] == [200] * 10
    assert daemon.post("/v1/links", key="wrong").status == 200
    assert "Sluice-Plan" not in upstream.last.headers
    daemon.wait_for_log(r"would ban 198\.51\.100\.7")

    daemon.reload(shadow=False)
    assert daemon.get("/", ABUSER).status == 200
    assert daemon.post("/v1/links", key="wrong").status == 401


def test_shadow_limit_refuses_nothing(sluice, store):
    daemon = sluice(limited("1/h", shadow=True))

    assert [daemon.get().status for _ in range(3)] == [200] * 3


def test_guessing_short_codes_is_stopped_and_following_links_is_not(sluice, upstream, store):
    client = sluice(limited("3/h", count_status=[404])).client()
    upstream.default = Reply(404)
    upstream.on("/good", Reply(302, headers={"Location": "https://example.com/"}))

    assert [client.get("/good").status for _ in range(5)] == [302] * 5
    assert [client.get(f"/guess{number}").status for number in range(5)] == [404] * 3 + [429] * 2


def test_hammering_through_a_proxy_bans_only_the_client(sluice, upstream, store):
    daemon = sluice(limited("1/h"), trusted_proxies=["127.0.0.1"], escalate=ESCALATE)
    proxy = daemon.client()

    assert proxy.get("/", ABUSER).status == 200
    refusals = [proxy.get("/", ABUSER) for _ in range(4)]
    codes = [reply.json()["error"]["code"] for reply in refusals]
    assert codes == ["rate_limit_exceeded"] * 3 + ["address_banned"]
    assert 500 < int(refusals[-1].headers["Retry-After"]) <= 600
    assert refusals[-1].headers.get("Connection") != "close"
    assert proxy.get("/", {"X-Forwarded-For": "198.51.100.8"}).status == 200
    daemon.wait_for_log(r"198\.51\.100\.7")


def test_banned_peer_is_refused_and_disconnected(sluice):
    daemon = sluice()
    daemon.ctl("ban", "add", "127.0.0.2", "--for", "10m")
    connection = daemon.connect("127.0.0.2")

    connection.send("GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    assert connection.read_response().json()["error"]["code"] == "address_banned"
    assert connection.at_end()
    daemon.ctl("allow", "add", "127.0.0.2")
    assert daemon.get(source="127.0.0.2").status == 200


def test_preflights_leave_the_allowance_and_scripts_can_read_the_refusal(sluice, store):
    client = sluice("endpoints", cors={"origins": [ORIGIN["Origin"]]}).client()
    preflight = ORIGIN | {"Access-Control-Request-Method": "POST"}

    for _ in range(10):
        assert client.request("OPTIONS", "/api/create", preflight).status == 200
        assert client.post("/api/create", ORIGIN).status == 200
    refusal = client.post("/api/create", ORIGIN)
    assert refusal.status == 429
    assert refusal.headers["Access-Control-Allow-Origin"] == ORIGIN["Origin"]
    assert "Retry-After" in refusal.headers["Access-Control-Expose-Headers"].split(", ")


def test_upstreams_own_429_passes_with_our_headers_in_place_of_its(sluice, upstream):
    daemon = sluice(limited("5/h", "ietf"), cors={"origins": ["*"]})
    theirs = {"ratelimit": "theirs", "Retry-After": "7", "Access-Control-Allow-Origin": "*"}
    upstream.script(Reply(429, "slow down", theirs))

    reply = daemon.get("/", ORIGIN)
    assert (reply.status, reply.text, reply.headers["Retry-After"]) == (429, "slow down", "7")
    assert reply.headers["RateLimit"] == '"hour";r=4;t=3600'
    assert reply.headers["RateLimit-Policy"] == '"hour";q=5;w=3600'
    assert reply.headers["Access-Control-Allow-Origin"] == "*"
    assert reply.headers["Access-Control-Expose-Headers"] == "RateLimit-Policy, RateLimit"


def test_dead_upstream_gives_502_as_charged(sluice, upstream):
    daemon = sluice(limited("5/h", "quota"))
    upstream.default = None

    reply = daemon.post()
    assert (reply.status, reply.json()["error"]["code"]) == (502, "upstream_unavailable")
    assert reply.headers["RateLimit-Remaining-Hour"] == "4"


def test_client_cannot_forge_what_the_upstream_is_told(sluice, upstream):
    daemon = sluice("tiers")
    names = ["Sluice-Plan", "sluice_account", "Max_Link_Life_Api", "Max-Link-Life-Web", "Forwarded"]
    names += ["X-Real-IP", "X-Request-Id", "X-Forwarded-For", "X-Forwarded-Proto"]
    forged = dict.fromkeys(names, "forged") | {"Kept": "yes"}
    trailers = "".join(f"{name}: {value}\r\n" for name, value in forged.items())

    for target in ["/unrouted", "/v1/links"]:
        headers = forged | {"Transfer-Encoding": "chunked"}
        assert daemon.post(target, headers, body=f"1\r\nx\r\n0\r\n{trailers}\r\n").status == 200
        assert "forged" not in repr(upstream.last)
    assert upstream.last.headers["Kept"] == "yes"
    assert upstream.last.headers["Sluice-Plan"] == "guest"
    assert upstream.last.headers["X-Forwarded-For"] == "127.0.0.1"
    assert upstream.last.headers["X-Forwarded-Host"] == "localhost"


def test_plain_http_is_redirected_to_https(sluice, upstream):
    daemon = sluice(routes=[{"match": "/**", "redirect_https": True}])

    reply = daemon.post("/aB?c=1", {"Host": "short.example:8080"})
    assert (reply.status, reply.headers["Location"]) == (308, "https://short.example/aB?c=1")
    assert not upstream.requests


def test_a_kill_forgets_no_count_of_a_key_or_account_that_is_a_second_old(sluice):
    limits = {per: {"per": per, "kind": "rolling", "rate": "9/day"} for per in ("key", "account")}
    route = {"match": "/**", "auth": "required", "reply": "quota"}
    daemon = sluice(plans={"pro": {"limits": limits}}, routes=[route])
    key = daemon.add_key("acme", "pro")
    assert [daemon.get(key=key).status for _ in range(5)] == [200] * 5
    time.sleep(1)  # The promise itself, kept by the daemon's own timer.
    daemon.kill()
    headers = daemon.start().get(key=key).headers
    assert headers["RateLimit-Remaining-Key"] == headers["RateLimit-Remaining-Account"] == "3"
