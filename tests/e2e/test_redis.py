"""Nodes that share one Redis: exact limits, shared records, and the ways to connect."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Redis, free_port, is_listening, wait_until
from harness.redis_groups import cluster_node

FIVE = {"per": "account", "kind": "rolling", "rate": "5/h"}
KEYED = {
    "plans": {"small": {"limits": {"hour": FIVE}}, "big": {}},
    "routes": [{"match": "/**", "auth": "required", "reply": "quota"}],
}
BY_ADDRESS = {"routes": [{"match": "/**", "limits": {"hour": FIVE | {"per": "address"}}}]}


def at(url, **fields):
    return {"url": url, "timeout": "5s"} | fields


def key_name(key):
    return f"sluice:key:{hashlib.sha256(key.encode()).hexdigest()}"


def statuses(daemon, count, **options):
    return [daemon.get(**options).status for _ in range(count)]


def status(daemon):
    result = daemon.try_ctl("status")
    return result.stdout + result.stderr


def health(daemon):
    return daemon.ctl_json("status")["store"]


@pytest.mark.threads
def test_fifty_creates_at_once_over_two_nodes_let_ten_through(sluice, redis, upstream):
    nodes = [sluice("endpoints", redis=at(redis.url)) for _ in range(2)]
    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(lambda n: nodes[n % 2].post("/api/create").status, range(50)))
    assert sorted(answers) == [200] * 10 + [429] * 40
    assert len(upstream.requests) == 10


def test_a_shortener_writes_keys_and_plans_with_plain_commands(sluice, redis, upstream):
    node = sluice(KEYED, redis=at(redis.url), rejections={"rate": "100000/min"})
    assert node.get(key="k").status == 401
    redis.call("SET", key_name("k"), "acme")
    assert node.get(key="k").status == 401
    redis.call("HSET", "sluice:account:{acme}", "plan", "big")
    wait_until(lambda: node.get(key="k").status == 200, "the key")
    wait_until(lambda: key_name("k")[-64:] in node.ctl("account", "export"), "the key's listing")

    redis.call("HSET", "sluice:account:{acme}", "plan", "small")
    wait_until(lambda: "RateLimit-Limit-Hour" in node.get(key="k").headers, "the new plan")
    assert upstream.last.headers["Sluice-Plan"] == "small"
    redis.call("DEL", key_name("k"))
    wait_until(lambda: node.get(key="k").status == 401, "the key to go")


@pytest.mark.threads
def test_one_nodes_changes_reach_the_other(sluice, redis):
    first, second = (sluice(KEYED, redis=at(redis.url), escalate=False) for _ in range(2))
    key, other = first.add_key("acme", "big"), first.add_key("tiny", "small")
    for change, expected in [
        (["ban", "add", "127.0.0.0/24", "--reason", 'a b"c'], 429),
        (["allow", "add", "127.0.0.9"], 200),
        (["allow", "remove", "127.0.0.9"], 429),
        (["ban", "remove", "127.0.0.0/24"], 200),
        (["key", "revoke", key], 401),
    ]:
        first.ctl(*change)
        wait_until(lambda: second.get(key=key, source="127.0.0.9").status == expected, str(change))

    def limit():
        return second.get(key=other).headers["RateLimit-Limit-Hour"]

    first.ctl("limit", "set", "hour", "--account", "tiny", "--rate", "7/h")
    wait_until(lambda: limit() == "7", "the override")
    first.ctl("limit", "reset", "hour", "--account", "tiny")
    wait_until(lambda: limit() == "5", "the override to go")


def test_a_node_that_missed_changes_reads_everything_again(sluice, redis):
    first, second = (sluice(KEYED, redis=at(redis.url)) for _ in range(2))
    key = first.add_key("acme", "big")
    first.ctl("ban", "add", "192.0.2.1")
    assert second.get(key=key).status == 200
    wait_until(lambda: second.ctl_json("ban", "list")["bans"], "the first ban")

    # One step, so that no news of it is sent, and no log entry is made.
    unheard = "redis.call('HDEL', KEYS[1], 'ban 192.0.2.1/32') "
    unheard += "redis.call('HSET', KEYS[1], 'ban 192.0.2.2/32', '1 9223372036854775807 0 x')"
    redis.call("EVAL", unheard, 1, "sluice:{rules}:entries")
    redis.call("CLIENT", "KILL", "TYPE", "pubsub")
    redis.call("DEL", key_name(key))
    wait_until(lambda: "192.0.2.2" in second.ctl("ban", "list"), "the second ban")
    assert [ban["prefix"] for ban in second.ctl_json("ban", "list")["bans"]] == ["192.0.2.2/32"]
    wait_until(lambda: second.get(key=key).status == 401, "the key to go")

    redis.call("FLUSHALL")
    wait_until(lambda: not second.ctl_json("ban", "list")["bans"], "the flush")


def test_a_list_longer_than_the_log_reaches_other_nodes(sluice, redis, folder):
    first, second = (sluice(BY_ADDRESS, redis=at(redis.url)) for _ in range(2))
    (folder / "list").write_text("".join(f"10.0.{n >> 8}.{n & 255}\n" for n in range(21_000)))
    first.ctl("ban", "import", folder / "list")
    wait_until(lambda: health(second)["bans"] == 21_000, "the list")
    assert health(sluice(BY_ADDRESS, redis=at(redis.url)))["bans"] == 21_000


def test_an_abuser_banned_at_one_node_is_dropped_at_anothers_nic(sluice, network, redis):
    abuser, neighbour = network.client_ips[:2]
    shared = {"redis": at(redis.url), "escalate": {"rate": "1/min", "burst": 3, "ban": "1h"}}
    plain = sluice(BY_ADDRESS, listen=[f"{network.server_ip}:8081"], **shared)
    guarded = sluice(BY_ADDRESS, kernel={"interfaces": [network.interface]}, **shared)

    def connects(source):
        try:
            guarded.connect(source, namespace=network.client, timeout=0.3).close()
        except TimeoutError:
            return False
        return True

    statuses(plain, 12, source=abuser, namespace=network.client)
    wait_until(lambda: not connects(abuser), "the drop")
    assert sum(guarded.ctl_json("status")["kernel"]["drops"].values()) > 0
    assert guarded.get(source=neighbour, namespace=network.client).status == 200
    plain.ctl("ban", "remove", abuser)
    wait_until(lambda: connects(abuser), "the ban to be lifted")


def test_accounts_move_from_the_embedded_store(sluice, redis, folder):
    old, new = sluice(KEYED), sluice(KEYED, redis=at(redis.url))
    keys = [old.add_key(name, "small") for name in ("acme", "a}b{c")]
    (folder / "accounts").write_text(exported := old.ctl("account", "export"))
    new.ctl("account", "import", folder / "accounts")
    assert [new.get(key=key).status for key in keys] == [200, 200]
    assert sorted(new.ctl("account", "export").splitlines()) == sorted(exported.splitlines())


def test_script_flush_between_requests_charges_each_once(sluice, redis):
    node = sluice(KEYED, redis=at(redis.url, on_failure="refuse"))
    key = node.add_key("acme", "small")
    for remaining in "43210":
        redis.call("SCRIPT", "FLUSH")
        assert node.get(key=key).headers["RateLimit-Remaining-Hour"] == remaining


def test_every_key_has_the_prefix_and_counters_outlive_only_their_use(sluice, redis):
    tiers = sluice("tiers", redis=at(redis.url, prefix="a*[b]:"))
    key = tiers.add_key("acme", "free")
    assert [tiers.post("/v1/links", key=key).status for _ in range(5)] == [200] * 4 + [429]
    sluice("endpoints", redis=at(redis.url, prefix="a*[b]:")).post("/api/create")
    names = redis.call("KEYS", "*")
    assert all(name.startswith("a*[b]:") for name in names)
    lives = sorted(redis.call("TTL", name) for name in names if name.startswith("a*[b]:c:"))
    assert len(lives) == 2 and 45 < lives[0] <= 120 and 285 < lives[1] <= 360
    assert "acme" in tiers.ctl("account", "list")


@pytest.mark.parametrize("kind", ["bucket", "fixed", "rolling"])
def test_memory_follows_use_and_not_the_limit(sluice, redis, kind):
    limit = {"per": "address", "kind": kind, "rate": "1000000/month" if kind == "fixed" else "1/h"}
    limit |= {"bucket": {"burst": 1_000_000}, "rolling": {"rate": "1000000/min"}}.get(kind, {})
    routes = [{"match": "/**", "limits": {"all": limit}}]
    client = sluice(routes=routes, trusted_proxies=["127.0.0.1"], redis=at(redis.url)).client()
    for n in range(1000):
        client.get("/", {"X-Forwarded-For": f"10.0.{n >> 8}.{n & 255}"})
    names = redis.call("KEYS", "sluice:c:*")
    assert len(names) == 1000
    assert max(redis.call("MEMORY", "USAGE", name) for name in names[:20]) < 200


def test_status_warns_when_redis_may_evict(sluice, redis):
    node = sluice(BY_ADDRESS, redis=at(redis.url))
    assert "evict" not in status(node)
    redis.call("CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "volatile-lru")
    wait_until(lambda: "evict" in status(node), "the warning")


@pytest.mark.parametrize("mode", ["local", "allow"])
def test_a_key_of_the_wrong_type_is_named_and_gets_503(sluice, redis, mode):
    node = sluice(KEYED, redis=at(redis.url, on_failure=mode))
    good, bad = node.add_key("good", "small"), node.add_key("bad", "small")
    for name, key in [
        ("sluice:c:ra:hour:{bad}", bad),
        (key_name("listed"), "listed"),
        ("sluice:account:{bad}", bad),
    ]:
        redis.call("DEL", name)
        redis.call("RPUSH", name, "x")
        wait_until(lambda: node.get(key=key).status == 503 and name in status(node), name)
        assert redis.call("TYPE", name) == "list"
    assert statuses(node, 6, key=good) == [200] * 5 + [429]


def assert_limits_through(node):
    key = node.add_key("acme", "small")
    node.ctl("ban", "add", "192.0.2.1", "--for", "1h")
    assert statuses(node, 6, key=key) == [200] * 5 + [429]
    assert "acme" in node.ctl("account", "export")
    node.ctl("account", "remove", "acme")
    assert health(node)["healthy"] and health(node)["failures"] == 0


def test_a_password_and_a_database_number(sluice, stack):
    server = stack.enter_context(Redis(password="s3cr@t/%"))
    node = sluice(KEYED, redis=at(f"redis://:s3cr%40t%2F%25@{server.address}/3"))
    assert_limits_through(node)
    keyspace = server.call("INFO", "keyspace")
    assert "db3:" in keyspace and "db0:" not in keyspace
    assert "s3cr" not in node.log + status(node)


def test_an_acl_user_with_the_rights_that_the_manual_lists(sluice, redis):
    rights = "on >pw ~sluice:* &sluice:* &__redis__:invalidate +@read +@write +@scripting"
    rights += " +@connection +@pubsub -@dangerous +time +info +cluster|slots"
    redis.call("ACL", "SETUSER", "limiter", *rights.split())
    assert_limits_through(sluice(KEYED, redis=at(f"redis://limiter:pw@{redis.address}")))
    assert redis.call("ACL", "LOG") == []


def test_a_unix_socket(sluice, stack, folder):
    server = stack.enter_context(Redis(f"unixsocket {folder}/redis.sock"))
    wait_until((folder / "redis.sock").exists, "the socket")
    assert_limits_through(sluice(KEYED, redis=at(f"unix://{folder}/redis.sock?db=1")))
    assert "db1:" in server.call("INFO", "keyspace")


def test_tls_checks_the_servers_certificate(sluice, stack, authority):
    pair, port = authority.issue("127.0.0.1"), free_port()
    files = [f"tls-cert-file {pair.cert}", f"tls-key-file {pair.key}", "tls-auth-clients no"]
    stack.enter_context(Redis(f"tls-port {port}", *files))
    wait_until(lambda: is_listening(f"127.0.0.1:{port}"), "the TLS port")
    url = f"rediss://127.0.0.1:{port}"
    assert_limits_through(sluice(KEYED, redis=at(url, ca=str(authority.cert))))
    assert "certificate" in health(sluice(KEYED, redis=at(url)))["problem"]


def refusal_to_start(sluice, **redis):
    result = sluice(KEYED, start=False, redis=at(**redis)).run()
    assert result.returncode != 0 and "hunter" not in result.stdout + result.stderr
    return result.stderr


def test_wrong_settings_are_named_and_nothing_starts(sluice, stack):
    server = stack.enter_context(Redis(password="hunter2"))
    node = stack.enter_context(cluster_node())
    assert "wrong password" in refusal_to_start(sluice, url=f"redis://:hunter3@{server.address}")
    assert "needs a password" in refusal_to_start(sluice, url=f"redis://{server.address}")
    assert "no database" in refusal_to_start(sluice, url=f"{server.url}/99")
    assert "set redis.cluster" in refusal_to_start(sluice, url=node.url)
    assert "not a Cluster" in refusal_to_start(sluice, url=server.url, cluster=True)
    server.call("SET", "sluice:layout", "2")
    assert 'sluice:layout says layout "2"' in refusal_to_start(sluice, url=server.url)
    assert server.call("KEYS", "*") == ["sluice:layout"]


def test_a_password_that_stops_working_never_means_no_limit(sluice, stack):
    server = stack.enter_context(Redis(password="hunter2"))
    node = sluice(BY_ADDRESS, redis=at(server.url, on_failure="allow"))
    server.call("ACL", "SETUSER", "default", "resetpass", ">hunter3")
    assert statuses(node, 3) == [503] * 3
    assert "wrong password" in status(node)
    assert "hunter" not in node.log + status(node)
