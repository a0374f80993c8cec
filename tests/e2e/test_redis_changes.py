"""Operators' changes through Redis are all or nothing, and those of all nodes have one order."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until

CONFIG = {"plans": {"big": {}}, "routes": [{"match": "/**", "auth": "required"}]}
RECORDS = 1100


def start(sluice, url):
    return sluice(CONFIG, redis={"url": url, "timeout": "5s"})


def start_without(sluice, redis, command):
    """A node whose import fails at the first use of this command."""
    redis.call("ACL", "SETUSER", "weak", "on", ">pw", "~*", "&*", "+@all", f"-{command}")
    return start(sluice, f"redis://weak:pw@{redis.address}")


def digest(key):
    return hashlib.sha256(key.encode()).hexdigest()


@pytest.fixture
def lists(folder):
    records = ({"account": f"a{n}", "plan": "big", "keys": [f"key-{n}"]} for n in range(RECORDS))
    (folder / "account").write_text("".join(json.dumps(record) + "\n" for record in records))
    (folder / "ban").write_text("".join(f"10.0.{n >> 8}.{n & 255}\n" for n in range(RECORDS)))
    return folder


@pytest.mark.parametrize("what", ["account", "ban"])
def test_an_import_that_fails_before_its_commit_leaves_nothing(sluice, redis, lists, what):
    node = start_without(sluice, redis, "rename")
    assert node.try_ctl(what, "import", lists / what).returncode == 1
    assert redis.call("KEYS", "*") == ["sluice:layout"]


@pytest.mark.threads
def test_another_node_finishes_a_list_of_bans(sluice, redis, lists):
    first = start_without(sluice, redis, "ltrim")
    assert "all of it will take effect" in first.try_ctl("ban", "import", lists / "ban").stderr
    first.stop()
    redis.call("DEL", "sluice:{journal}:holder")  # as if its lease had run out
    second = start(sluice, redis.url)
    wait_until(lambda: second.ctl_json("status")["store"]["bans"] == RECORDS, "the rest")
    wait_until(lambda: not redis.call("KEYS", "*journal*"), "the journal to go")


@pytest.mark.threads
def test_what_is_left_of_an_import_does_not_undo_a_later_removal(sluice, redis, lists):
    first, second = start_without(sluice, redis, "sadd"), start(sluice, redis.url)
    result = first.try_ctl("account", "import", lists / "account")
    assert result.returncode == 1 and "all of it will take effect" in result.stderr
    second.ctl("account", "remove", "a7")
    assert second.ctl("account", "export").count("sha256:") == RECORDS - 1
    assert [second.get(key=key).status for key in ("key-0", "key-7")] == [200, 401]


@pytest.mark.threads
def test_of_two_nodes_that_give_one_key_to_different_accounts_one_fails(sluice, redis, folder):
    nodes = [start(sluice, redis.url) for _ in range(2)]

    def give(number):
        keys = [f"key-{n}" for n in range(RECORDS)]
        path = folder / f"{number}.jsonl"
        path.write_text(json.dumps({"account": f"a{number}", "plan": "big", "keys": keys}))
        return nodes[number].try_ctl("account", "import", path).returncode

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(give, range(2))) == [0, 1]
    assert len(json.loads(nodes[0].ctl("account", "export"))["keys"]) == RECORDS


def test_a_lock_whose_holder_is_gone_is_taken_over(sluice, redis):
    node = start(sluice, redis.url)
    until_ms = (int(redis.call("TIME")[0]) + 1) * 1000
    redis.call("HSET", "sluice:{journal}:holder", "token", "gone", "until", until_ms)
    redis.call("RPUSH", "sluice:{journal}:staged", "pghost\0big\0")
    node.ctl("account", "set", "acme", "--plan", "big")
    assert int(redis.call("TIME")[0]) * 1000 >= until_ms
    assert redis.call("KEYS", "sluice:account:*") == ["sluice:account:{acme}"]


def test_a_key_written_while_no_node_listened_is_found_by_its_id(sluice, redis):
    redis.call("HSET", "sluice:account:{acme}", "plan", "big")
    redis.call("SET", f"sluice:key:{digest('k')}", "acme")
    node = start(sluice, redis.url)
    node.ctl("key", "revoke", digest("k")[:12])
    assert node.get(key="k").status == 401
