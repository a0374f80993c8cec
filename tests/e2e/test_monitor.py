"""The monitor listener, the shadow report and the refusal log."""

import hashlib
import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Client, Daemon, connect, free_address, run, wait_until

TWO_A_DAY = {"create": {"per": "address", "kind": "rolling", "rate": "2/day"}}
ROUTES = [{"match": "POST /create", "limits": TWO_A_DAY}, {"match": "/check"}]


def fetch(daemon: Daemon, target: str, method: str = "GET"):
    with Client(daemon.config["monitor"], namespace=daemon.namespace) as client:
        return client.request(method, target)


def scrape(daemon: Daemon) -> dict[str, int]:
    lines = fetch(daemon, "/metrics").body.decode().splitlines()
    samples = [line.rpartition(" ") for line in lines if not line.startswith("#")]
    return {name: int(value) for name, _, value in samples}


def requests(route: str, outcome: str) -> str:
    return f'sluice_requests_total{{route="{route}",outcome="{outcome}"}}'


def check_with_promtool(daemon: Daemon) -> None:
    run("promtool", "check", "metrics", input=fetch(daemon, "/metrics").body.decode())


def logged(path, count: int) -> list[dict]:
    wait_until(lambda: path.exists() and path.read_text().count("\n") >= count, f"{count} lines")
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_metrics_count_each_route_across_a_reordering(sluice, store):
    daemon = sluice(routes=ROUTES, monitor=free_address())
    assert [daemon.post("/create").status for _ in range(3)] == [200, 200, 429]
    daemon.get("/elsewhere")
    daemon.reload(routes=[{"match": "/new"}, *reversed(ROUTES)])
    daemon.post("/create")
    daemon.get("/check")

    metrics = scrape(daemon)
    assert metrics[requests("POST /create", "passed")] == 2
    assert metrics[requests("POST /create", "refused")] == 2
    assert metrics[requests("/check", "passed")] == 1
    assert metrics[requests("(no route)", "passed")] == 1
    assert metrics[requests("/new", "passed")] == 0
    assert metrics['sluice_refusals_total{reason="over_limit"}'] == 2
    assert metrics["sluice_store_healthy"] == 1


def test_metrics_pass_promtool_whatever_a_route_is_called(sluice):
    daemon = sluice(routes=[{"match": "/a", "query": {"q": 'é"}\\'}}], monitor=free_address())
    check_with_promtool(daemon)
    assert any('é\\"}\\\\' in name for name in scrape(daemon))


def test_clients_cannot_add_a_series_or_be_named(sluice):
    daemon = sluice("tiers", monitor=free_address())
    key = daemon.add_key("acme-corp", "free")
    series = scrape(daemon).keys()
    for number in range(8):
        daemon.post("/v1/links", key=key, source="127.0.0.77")
        daemon.get(f"/v1/private-{number}", key="wrong", source="127.0.0.77")

    assert scrape(daemon).keys() == series
    digest = hashlib.sha256(key.encode()).hexdigest()[:8]
    for target in ["/", "/status.json", "/metrics", "/healthz"]:
        body = fetch(daemon, target).body.decode()
        assert not re.search(rf"{key}|{digest}|acme-corp|private-|127\.0\.0", body)


def test_the_monitor_is_read_only_and_survives_bad_clients(sluice, stack):
    daemon = sluice(monitor=free_address())
    stack.enter_context(connect(daemon.config["monitor"])).send(b"GET /metr")
    garbled = stack.enter_context(connect(daemon.config["monitor"]))
    garbled.send(b"\x00\xff\r\n\r\n")

    assert garbled.read_response("GET").status == 400
    assert fetch(daemon, "/metrics", "POST").status == 405
    assert fetch(daemon, "/v1/top").status == 404
    assert fetch(daemon, "/healthz", "HEAD").status == 200
    assert fetch(daemon, "/healthz?from=balancer").body == b"ok\n"


@pytest.mark.parametrize("on_failure, status", [("local", 200), ("refuse", 503)])
def test_health_fails_only_if_an_outage_turns_requests_away(sluice, redis, on_failure, status):
    settings = {"url": redis.url, "on_failure": on_failure}
    daemon = sluice(routes=ROUTES, redis=settings, monitor=free_address())
    wait_until(lambda: fetch(daemon, "/healthz").body == b"ok\n", "a healthy store")
    redis.kill()
    wait_until(lambda: scrape(daemon)["sluice_store_healthy"] == 0, "a failing store")

    assert fetch(daemon, "/healthz").status == status
    assert b"127.0.0.1" not in fetch(daemon, "/status.json").body


def test_kernel_drops_are_counted_by_reason_and_source(sluice, network):
    daemon = sluice(kernel={"interfaces": [network.interface]}, monitor=free_address())
    abuser = network.client_ips[0]
    daemon.ctl("ban", "add", abuser)

    def dropped_sources():
        for _ in range(20):
            with pytest.raises(TimeoutError):
                daemon.connect(abuser, namespace=network.client, timeout=0.005)
        return daemon.ctl_json("top")["dropped_sources"]

    [source] = wait_until(dropped_sources, "a dropped source")
    assert (source["address"], source["reason"]) == (abuser, "banned")
    assert scrape(daemon)['sluice_kernel_dropped_packets_total{reason="banned"}'] >= 20
    assert abuser.encode() not in fetch(daemon, "/status.json").body
    check_with_promtool(daemon)


@pytest.mark.threads
def test_totals_are_exact_while_they_are_read_under_load(sluice):
    daemon = sluice(routes=ROUTES, monitor=free_address(), refusal_log="refusals.jsonl")

    def send(_):
        with Client(daemon.address) as client:
            return [client.post("/create").status for _ in range(100)]

    with ThreadPoolExecutor(4) as pool:
        results = pool.map(send, range(4))
        scrape(daemon)
        daemon.reload()
        daemon.ctl_json("top")
        assert sum(statuses.count(429) for statuses in results) == 398

    assert scrape(daemon)[requests("POST /create", "refused")] == 398
    daemon.stop()
    lines = logged(daemon.folder / "refusals.jsonl", 1)
    assert sum(line.get("skipped", 1) for line in lines) == 398


def test_the_shadow_report_says_who_would_have_been_refused(sluice, store):
    daemon = sluice("tiers", shadow=True)
    key = daemon.add_key("acme", "free")
    statuses = [daemon.post("/v1/links", key=key).status for _ in range(7)]
    statuses += [daemon.get("/v1/links", key="wrong", source="127.0.0.9").status]
    assert set(statuses) == {200}

    report = daemon.ctl_json("shadow")
    assert (report["requests"], report["would_refuse"], report["unlisted"]) == (8, 4, 0)
    fields = ["kind", "caller", "plan", "route", "reason", "limit", "count"]
    assert [[caller[name] for name in fields] for caller in report["callers"]] == [
        ["account", "acme", "free", "POST /v1/links", "over_limit", "links", 3],
        ["address", "127.0.0.9", None, "/v1/**", "unauthorized", None, 1],
    ]

    daemon.ctl("shadow", "reset")
    report = daemon.ctl_json("shadow")
    assert (report["requests"], report["limits"], report["callers"]) == (0, [], [])


def test_support_finds_a_refusal_by_its_request_id_and_no_key(sluice):
    daemon = sluice("tiers", keys={"from": ["query:key"]}, refusal_log="refusals.jsonl")
    key = daemon.add_key("acme", "free")
    refusal = [daemon.post(f"/v1/links?key={key}", source="127.0.0.5") for _ in range(5)][-1]

    path = daemon.folder / "refusals.jsonl"
    [line] = logged(path, 1)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", line.pop("time"))
    assert line == {
        "request_id": refusal.headers["X-Request-Id"],
        "status": 429,
        "reason": "over_limit",
        "limit": "links",
        "retry_after": int(refusal.headers["Retry-After"]),
        "method": "POST",
        "path": "/v1/links",
        "route": "POST /v1/links",
        "address": "127.0.0.5",
        "account": "acme",
        "plan": "free",
        "key": "sha256:" + hashlib.sha256(key.encode()).hexdigest(),
    }
    assert path.stat().st_mode & 0o007 == 0


def test_the_refusal_log_rotates_on_sighup(sluice):
    daemon = sluice("tiers", refusal_log="refusals.jsonl")
    path = daemon.folder / "refusals.jsonl"
    daemon.get("/v1/first", key="wrong")
    logged(path, 1)
    old = path.rename(daemon.folder / "refusals.jsonl.1")
    daemon.process.signal(signal.SIGHUP)
    wait_until(path.exists, "a new file")
    daemon.get("/v1/second", key="wrong")

    assert [line["path"] for line in logged(path, 1)] == ["/v1/second"]
    assert [line["path"] for line in logged(old, 1)] == ["/v1/first"]


@pytest.mark.root
def test_a_daemon_without_privileges_keeps_the_log_that_root_opened(sluice):
    no_leak_check = {"ASAN_OPTIONS": "detect_leaks=0"}
    daemon = sluice("tiers", refusal_log="refusals.jsonl", user="nobody", environment=no_leak_check)
    daemon.reload()
    assert "refusal_log" not in daemon.log

    old = (daemon.folder / "refusals.jsonl").rename(daemon.folder / "refusals.jsonl.1")
    daemon.reload()
    daemon.wait_for_log("refusal_log: cannot open")
    daemon.get("/v1/links", key="wrong")
    assert logged(old, 1)[0]["status"] == 401


def test_a_refusal_log_that_cannot_be_opened_stops_the_start(sluice):
    result = sluice(refusal_log="missing/refusals.jsonl", start=False).run()
    assert result.returncode == 1
    assert "refusal_log" in result.stderr and "missing/refusals.jsonl" in result.stderr
