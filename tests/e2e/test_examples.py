"""The example configurations, as real clients meet them."""

import json
import math
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import run, stay_in_window

PYTHON_CLIENT = """
import sys, time, urllib.error, urllib.request

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
try:
    while True:
        opener.open(sys.argv[1], b"{}").close()
except urllib.error.HTTPError as refusal:
    time.sleep(int(refusal.headers["Retry-After"]))
    print(refusal.status, opener.open(sys.argv[1], b"{}").status)
"""

NODE_CLIENT = """
const create = () => fetch(process.argv[1], { method: "POST", body: "{}" });
(async () => {
  let refusal;
  do refusal = await create(); while (refusal.ok);
  await new Promise((wake) => setTimeout(wake, 1000 * refusal.headers.get("Retry-After") + 1));
  console.log(refusal.status, (await create()).status);
})();
"""


def test_curl_gets_a_guests_fifth_create_refused(sluice, upstream, store):
    urls = [f"{sluice('tiers').url}/v1/links"] * 5
    report = (
        "%{stderr}%{http_code} %header{x-ratelimit-remaining} %header{x-ratelimit-reset}"
        " %header{retry-after}\n"
    )
    started = time.time()
    result = run("curl", "--silent", "--noproxy", "*", "--data", "{}", "--write-out", report, *urls)
    elapsed = time.time() - started

    rows = [[int(word) for word in line.split()] for line in result.stderr.splitlines()]
    assert [row[:2] for row in rows] == [[200, 3], [200, 2], [200, 1], [200, 0], [429, 0]]
    assert started + 15 <= rows[0][2] <= math.ceil(started + elapsed + 15)
    assert [row[2] - rows[0][2] for row in rows] == [0, 15, 30, 45, 45]
    wait = rows[4][3]
    assert 15 - elapsed <= wait <= 15
    assert json.loads(result.stdout.removeprefix("ok" * 4)) == {
        "error": {
            "code": "RATE_LIMIT_EXCEEDED",
            "message": f"You have made your 4 links for now. Try again in {wait} seconds.",
            "status": 429,
            "retryAfterSeconds": wait,
        }
    }
    assert len(upstream.requests) == 4


@pytest.mark.parametrize(
    "client",
    [[sys.executable, "-c", PYTHON_CLIENT], ["node", "--eval", NODE_CLIENT]],
    ids=["python", "node"],
)
def test_client_that_sleeps_for_retry_after_succeeds(sluice, client):
    limit = {"per": "address", "kind": "bucket", "rate": "2/3s", "burst": 1}
    daemon = sluice(routes=[{"match": "/**", "limits": {"links": limit}}])

    assert run(*client, daemon.url).stdout.split() == ["429", "200"]


def test_tiers_follow_the_accounts_plan(sluice, upstream, store):
    daemon = sluice("tiers")
    key = daemon.add_key("acme", "free")

    assert [daemon.post("/v1/links", key=key).status for _ in range(5)] == [200] * 4 + [429]
    assert upstream.last.headers["Sluice-Account"] == "acme"
    assert upstream.last.headers["Max-Link-Life-Api"] == "10800"
    assert daemon.get("/v1/links", key=key).headers["X-RateLimit-Remaining"] == "0"
    assert daemon.post("/v1/links", key="wrong").json()["error"]["code"] == "UNAUTHORIZED"

    daemon.ctl("account", "set", "acme", "--plan", "pro")
    assert daemon.get("/v1/links", key=key).headers["X-RateLimit-Limit"] == "100"
    assert upstream.last.headers["Sluice-Plan"] == "pro"


def test_quota_spends_the_day_only_on_what_passes(sluice, upstream, store):
    daemon = sluice("quota")
    key = daemon.add_key("acme", "agency")
    client = daemon.client()

    stay_in_window(4)
    minute = time.time() // 60
    replies = [client.get("/v1/links", key=key) for _ in range(130)]
    passed = sum(reply.status == 200 for reply in replies)

    assert passed == len(upstream.requests)
    assert replies[-1].headers["RateLimit-Limit-Minute"] == "120"
    assert replies[-1].headers["RateLimit-Remaining-Day"] == str(10000 - passed)
    assert passed == 120 or time.time() // 60 != minute


def test_quota_turns_away_other_callers(sluice, upstream):
    daemon = sluice("quota")
    stranger = daemon.get("/v1/links")
    starter = daemon.get("/v1/links", key=daemon.add_key("bolt", "starter"))

    assert (stranger.status, stranger.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert stranger.json()["error"]["request_id"] == stranger.headers["X-Request-Id"]
    assert stranger.headers["Cache-Control"] == "no-store"
    assert "RateLimit-Limit-Day" not in stranger.headers
    assert (starter.status, starter.headers["RateLimit-Limit-Day"]) == (403, "0")
    assert starter.json()["error"]["code"] == "api_access_not_available_on_current_plan"
    assert not upstream.requests


def test_endpoints_count_each_address_however_it_asks(sluice, upstream, store):
    daemon = sluice("endpoints")
    forged = [{"X-Forwarded-For": f"198.51.100.{number}"} for number in range(11)]
    spellings = ["/api/create/", "//api//create", "/API/Create", "/api/%63reate", "/api/create?x"]

    assert [daemon.post("/api/create", header).status for header in forged] == [200] * 10 + [429]
    for target in [*spellings, "http://localhost/api/create"]:
        assert daemon.post(target).json()["error"]["code"] == "rate_limit_exceeded"
    assert daemon.post("/api/x/../create").status == 400
    assert daemon.post("/api/created").status == 200
    assert daemon.post("/API/Create?Code=aB", source="127.0.0.2").status == 200
    assert upstream.last.target == "/API/Create?Code=aB"


@pytest.mark.threads
def test_fifty_creates_at_once_admit_ten(sluice, upstream, store):
    daemon = sluice("endpoints", workers=4)
    clients = [daemon.client() for _ in range(50)]

    with ThreadPoolExecutor(len(clients)) as pool:
        replies = list(pool.map(lambda client: client.post("/api/create"), clients))

    assert sorted(reply.status for reply in replies) == [200] * 10 + [429] * 40
    assert len(upstream.requests) == 10
    carriers = upstream.requests + [reply for reply in replies if reply.status == 429]
    assert len({message.headers["X-Request-Id"] for message in carriers}) == 50
