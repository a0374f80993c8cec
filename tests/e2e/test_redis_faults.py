"""Redis fails under load. What reaches the upstream is held to the bounds in docs/redis.md."""

import threading
from collections import Counter
from contextlib import contextmanager

import pytest

from harness import Redis, connect, free_address, wait_until
from harness.redis_groups import RedisCluster, SentinelGroup

LIMIT, USED, NODES, CLIENTS = 60, 20, 2, 4
LEFT = LIMIT - USED
HOURLY = {"per": "account", "kind": "rolling", "rate": f"{LIMIT}/h"}
SLOW_LOADING = ["key-load-delay 300", "loading-process-events-interval-bytes 1024"]
CONFIG = {
    "plans": {"small": {"limits": {"hour": HOURLY}}},
    "routes": [
        {"match": "/api/check"},
        {"match": "/balance", "auth": "required", "reply": "quota", "cost": 0},
        {"match": "/**", "auth": "required", "reply": "quota"},
    ],
    "escalate": False,
}


def health(node):
    return node.ctl_json("status")["store"]


def await_health(nodes):
    wait_until(lambda: all(health(node)["healthy"] for node in nodes), "recovery", 30)


def remaining(node, key):
    return int(node.get("/balance", key=key).headers["RateLimit-Remaining-Hour"])


def start_fleet(sluice, redis, count=NODES):
    """Returns nodes that have all seen that USED is spent, and the key."""
    redis = {"timeout": "700ms"} | redis
    nodes = [sluice(CONFIG, listen=[free_address()], redis=redis) for _ in range(count)]
    key = nodes[0].add_key("acme", "small")
    assert [nodes[0].get(key=key).status for _ in range(USED)] == [200] * USED
    assert [remaining(node, key) for node in nodes] == [LEFT] * count
    return nodes, key


def admitted(upstream):
    return sum(request.target == "/" for request in upstream.requests)


@contextmanager
def load(nodes, key):
    """Hammers every node. Yields a function that waits until each client has had more answers."""
    answers = [Counter() for _ in range(CLIENTS)]
    stopping = threading.Event()

    def hammer(client, counts):
        while not stopping.wait(0.002):
            counts[client.get("/", key=key).status] += 1

    def go_on(count):
        goals = [(counts, sum(list(counts.values())) + count) for counts in answers]
        wait_until(lambda: all(sum(list(c.values())) >= goal for c, goal in goals), "answers", 30)
        return {status for counts in answers for status in list(counts)}

    clients = [nodes[n % len(nodes)].client() for n in range(CLIENTS)]
    threads = [threading.Thread(target=hammer, args=pair) for pair in zip(clients, answers)]
    for thread in threads:
        thread.start()
    try:
        yield go_on
    finally:
        stopping.set()
        for thread in threads:
            thread.join()


def ride_out(nodes, key, upstream, fail, mend):
    fail()
    with load(nodes, key) as go_on:
        assert go_on(LEFT) == {200, 429}
        assert LIMIT <= admitted(upstream) <= USED + NODES * LEFT
        assert not any(health(node)["healthy"] for node in nodes)
        mend()
        await_health(nodes)
        assert go_on(LEFT) == {200, 429}
    assert admitted(upstream) <= USED + (NODES + 1) * LEFT
    assert [remaining(node, key) for node in nodes] == [0] * NODES


def durable(stack, **options):
    return stack.enter_context(Redis("appendonly yes", **options))


@pytest.mark.threads
def test_a_kill_and_a_restart(sluice, stack, upstream):
    server = durable(stack)
    ride_out(*start_fleet(sluice, {"url": server.url}), upstream, server.kill, server.start)


def test_a_pause(sluice, redis, upstream):
    ride_out(*start_fleet(sluice, {"url": redis.url}), upstream, redis.pause, redis.resume)


def test_a_partition_between_hosts(sluice, network, stack, upstream):
    server = stack.enter_context(Redis(host=network.client_ips[0], namespace=network.client))
    ride_out(
        *start_fleet(sluice, {"url": server.url}),
        upstream,
        lambda: network.client.ip(f"route add blackhole {network.server_ip}/32"),
        lambda: network.client.ip(f"route delete blackhole {network.server_ip}/32"),
    )


def test_a_sentinel_failover(sluice, stack, upstream):
    group = stack.enter_context(SentinelGroup())
    nodes, key = start_fleet(sluice, group.config)
    wait_until(lambda: group.replica.call("KEYS", "sluice:c:*"), "the replica")
    with load(nodes, key) as go_on:
        go_on(1)
        group.primary.kill()
        wait_until(lambda: group.replica.call("ROLE")[0] == "master", "the failover", 30)
        await_health(nodes)
        assert go_on(LEFT) == {200, 429}
    assert LIMIT <= admitted(upstream) <= USED + (NODES + 1) * LEFT
    fresh = nodes[0].add_key("fresh", "small")
    assert nodes[0].get(key=fresh).status == 200 and remaining(nodes[1], fresh) == LIMIT - 1


@pytest.mark.parametrize("mode, status", [("refuse", 503), ("allow", 200)])
def test_other_failure_modes_and_an_unchecked_key(sluice, stack, upstream, mode, status):
    server = durable(stack)
    (node,), key = start_fleet(sluice, {"url": server.url, "on_failure": mode}, 1)
    server.kill()
    assert {node.get(key=key).status for _ in range(LIMIT)} == {status}
    assert admitted(upstream) == USED + (LIMIT if mode == "allow" else 0)
    # More than the 20 rejections that would lock this address out.
    assert {node.get(key="unseen").status for _ in range(25)} == {503}
    server.start()
    wait_until(lambda: node.get(key="unseen").status == 401, "recovery")
    await_health([node])
    assert remaining(node, key) == LEFT


@pytest.mark.parametrize("fault", ["READONLY", "OOM", "LOADING"])
def test_an_error_reply_is_a_store_failure_and_is_made_good(sluice, stack, fault):
    server = stack.enter_context(Redis("enable-debug-command yes", *SLOW_LOADING))
    (node,), key = start_fleet(sluice, {"url": server.url}, 1)
    if fault == "READONLY":
        other = stack.enter_context(Redis("repl-diskless-sync-delay 600"))
        server.call("REPLICAOF", other.host, other.port)
    elif fault == "OOM":
        server.call("CONFIG", "SET", "maxmemory", 1)
    else:
        filler = "for n = 1, 6000 do redis.call('SET', n, n) end"
        server.call("EVAL", filler, 0)
        stack.enter_context(loading := connect(server.address)).send(b"DEBUG RELOAD\r\n")
    wait_until(lambda: fault in (health(node)["problem"] or ""), "the problem")
    assert [node.get(key=key).status for _ in range(3)] == [200] * 3
    if fault == "LOADING":
        assert loading.read_line() == "+OK"
    server.call("REPLICAOF", "NO", "ONE")
    server.call("CONFIG", "SET", "maxmemory", 0)
    await_health([node])
    assert remaining(sluice(CONFIG, redis={"url": server.url, "timeout": "5s"}), key) == LEFT - 3


def test_only_the_first_request_waits_and_its_late_reply_charges_once(sluice, redis):
    node = sluice(CONFIG, workers=1, redis={"url": redis.url, "timeout": "1s"})
    key = node.add_key("acme", "small")
    client = node.client()
    assert client.get("/", key=key).status == 200
    redis.pause()
    # A hundred time-outs would outlast the harness's patience many times over.
    waiting = node.connect()
    waiting.send(f"GET / HTTP/1.1\r\nHost: a\r\nX-API-Key: {key}\r\n\r\n".encode())
    assert client.get("/api/check").status == 200
    assert waiting.read_line().split()[1] == "200"
    left = [client.get("/", key=key).headers["RateLimit-Remaining-Hour"] for _ in range(10)]
    assert left == [str(LIMIT - 3 - n) for n in range(10)]
    assert {client.get("/balance", key=key).status for _ in range(100)} == {200}
    redis.resume()
    await_health([node])
    # Redis may or may not run a call whose connection has been closed.
    assert remaining(node, key) in (LIMIT - 12, LIMIT - 11)


def test_the_daemon_starts_before_redis(sluice, redis):
    redis.kill()
    routes = [{"match": "/**", "limits": {"hour": HOURLY | {"per": "address", "rate": "3/h"}}}]
    # Each worker adds its own share, and the wait below sees only the first.
    early = sluice(routes=routes, workers=1, redis={"url": redis.url, "timeout": "5s"})
    assert [early.get().status for _ in range(4)] == [200, 200, 200, 429]
    assert early.try_ctl("ban", "add", "192.0.2.1").returncode == 1
    redis.start()
    wait_until(lambda: redis.call("KEYS", "sluice:c:*"), "what was admitted")
    assert sluice(routes=routes, redis={"url": redis.url, "timeout": "5s"}).get().status == 429


@pytest.fixture(scope="module")
def cluster():
    with RedisCluster() as servers:
        yield servers


@pytest.mark.threads
def test_resharding_under_load_keeps_limits_exact(sluice, cluster, upstream):
    wide = HOURLY | {"rate": "100000/h"}
    config = CONFIG | {"plans": {"small": {"limits": {"hour": wide, "day": wide | {"per": "key"}}}}}
    redis = cluster.config | {"timeout": "5s", "on_failure": "refuse"}
    nodes = [sluice(config, redis=redis) for _ in range(NODES)]
    key = nodes[0].add_key("acme", "small")
    source = cluster.owner_of("acme")
    with load(nodes, key) as go_on:
        for target in [node for node in cluster.nodes if node is not source] + [source]:
            go_on(5)
            cluster.begin_move(cluster.slot_of("acme"), source, target)
            go_on(5)
            cluster.end_move(cluster.slot_of("acme"), source := target)
        assert go_on(5) == {200}
    assert remaining(nodes[1], key) == 100000 - admitted(upstream)
    source.call("HSET", "sluice:account:{acme}", "plan", "gone")
    wait_until(lambda: nodes[1].get(key=key).status == 403, "the plain write")


@pytest.mark.parametrize(
    "kind, rate", [("bucket", "9/day"), ("fixed", "9/month"), ("rolling", "9/h")]
)
def test_a_refusal_in_one_slot_refunds_the_other(sluice, cluster, kind, rate):
    limits = {
        "own": {"per": "address", "kind": kind, "rate": rate},
        "shared": {"per": "all", "kind": "rolling", "rate": "3/h"},
    }
    routes = [{"match": "/both", "limits": limits, "reply": "quota"}]
    routes += [{"match": "/own", "limits": {"own": limits["own"]}, "reply": "quota"}]
    node = sluice(routes=routes, redis=cluster.config | {"timeout": "5s", "prefix": f"{kind}:"})
    answers = [node.get("/both") for _ in range(6)]
    assert [answer.status for answer in answers] == [200] * 3 + [429] * 3
    assert [answer.headers["RateLimit-Remaining-Own"] for answer in answers] == list("876666")
    assert node.get("/own").headers["RateLimit-Remaining-Own"] == "5"
