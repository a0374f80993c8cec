"""Where keys come from, who vouches for them, and what bad ones cost."""

import hashlib
import json

import pytest

from harness import Reply, Upstream, stay_in_window

SITE = {
    "plans": {"free": {"limits": {"day": {"per": "key", "kind": "rolling", "rate": "5/day"}}}},
    "routes": [{"match": "/**", "auth": "required", "reply": "quota"}],
    "rejections": {"rate": "3/day"},
}


@pytest.fixture(autouse=True)
def away_from_midnight():
    stay_in_window(30, 86400)


@pytest.fixture
def directory(stack):
    """The shortener's own answer to "whose key is this?"."""
    server = stack.enter_context(Upstream())
    known = hashlib.sha256(b"theirs").hexdigest()
    account = Reply(body=json.dumps({"account": "acme", "plan": "free"}))
    server.default = (
        lambda call: account if call.headers["Sluice-Key-SHA256"] == known else Reply(404)
    )
    return server


def test_keys_come_from_the_listed_places_only(sluice, upstream):
    daemon = sluice(SITE, keys={"from": ["header:X-Key", "query:signature", "cookie:session"]})
    key = daemon.add_key("acme", "free")

    assert daemon.get("/", {"X-Key": key}).headers["RateLimit-Remaining-Day"] == "4"
    assert daemon.get(f"/?a=1&signature={key}").headers["RateLimit-Remaining-Day"] == "3"
    assert daemon.get("/", {"Cookie": f"a=1; session={key}"}).status == 200
    assert daemon.get("/?signature=other", {"X-Key": key}).status == 400
    assert daemon.get("/", key=key).status == 401
    assert daemon.post("/", body=f"signature={key}").status == 401
    assert len(upstream.requests) == 3


def test_lookup_is_remembered_and_never_overrides_a_revocation(sluice, upstream, directory, store):
    daemon = sluice(SITE, keys={"lookup": f"http://{directory.address}/key"})
    client = daemon.client()

    assert [client.get(key="theirs").status for _ in range(3)] == [200] * 3
    assert upstream.last.headers["Sluice-Account"] == "acme"
    assert [call.target for call in directory.requests] == ["/key"]
    assert "theirs" not in repr(directory.last.headers)
    assert client.get(key="guess").status == 401

    daemon.ctl("key", "revoke", "theirs")
    assert client.get(key="theirs").status == 401


def test_failing_lookup_gives_503_and_locks_no_one_out(sluice, upstream, directory):
    daemon = sluice(SITE, keys={"lookup": f"http://{directory.address}/key"})
    directory.default = Reply(500)

    for number in range(5):
        reply = daemon.get(key=f"key-{number}")
        assert (reply.status, reply.json()["error"]["code"]) == (503, "limiter_unavailable")
    assert daemon.get().status == 401
    assert not upstream.requests


def test_upstream_that_checks_its_own_keys_is_shielded_from_guessing(sluice, upstream, store):
    daemon = sluice(SITE, keys={"unknown": "free"})
    client = daemon.client()
    upstream.default = lambda call: Reply(200 if "theirs" in call.headers["Authorization"] else 401)

    assert client.get(key="theirs").headers["RateLimit-Remaining-Day"] == "4"
    assert upstream.last.headers["Sluice-Plan"] == "free"
    assert [client.get(key=f"guess-{number}").status for number in range(4)] == [401] * 3 + [429]
    assert client.get(key="theirs").status == 200


@pytest.mark.threads
def test_lock_out_spares_keys_in_use_on_every_worker(sluice, store):
    daemon = sluice(SITE, workers=4)
    in_use, idle = daemon.add_key("acme", "free"), daemon.add_key("bolt", "free")

    assert daemon.get(key=in_use).status == 200
    assert [daemon.get(key="stale").status for _ in range(4)] == [401] * 3 + [429]
    locked_out = daemon.get(key=idle)
    assert (locked_out.status, "RateLimit-Limit-Day" in locked_out.headers) == (429, False)
    assert [daemon.get(key=in_use).status for _ in range(4)] == [200] * 4
    assert daemon.get(key=idle, source="127.0.0.2").headers["RateLimit-Remaining-Day"] == "4"


def test_a_guest_whom_the_route_leaves_out_gets_403_and_counts_as_a_rejection(sluice):
    route = {"match": "/**", "auth": "optional", "plans": ["free"], "reply": "quota"}
    daemon = sluice(SITE, plans=SITE["plans"] | {"guest": {}}, routes=[route])
    stay_in_window(10, 86400)
    refusal = daemon.get()
    assert refusal.status == 403 and refusal.headers["RateLimit-Limit-Day"] == "0"
    assert refusal.json()["error"]["code"] == "api_access_not_available_on_current_plan"
    assert [daemon.get().status for _ in range(3)] == [403, 403, 429]
