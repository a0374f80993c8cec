"""What `sluicectl explain` says of a caller, in both layers."""

import re

from harness.operating import BEHIND_PROXY, CLIENT, CREATE, create, failure, follow, make_links


def test_explain_names_the_limit_charges_nothing_and_its_remedies_work(sluice, store):
    daemon = sluice(BEHIND_PROXY)
    question = ["explain", "--address", CLIENT, "post", "/API/create/"]
    for _ in range(3):
        assert daemon.ctl(*question).startswith("passes\n")
    assert create(daemon, 3) == [200, 200, 429]

    lines = daemon.ctl(*question).splitlines()
    assert re.fullmatch(r"refused with 429 for another \w+: over the limit create", lines[0])
    assert lines[1] == "  route   /api/create"
    assert lines[2].startswith("  create  2/h rolling, per address: 0 left, next in ")
    assert lines[3] == f"reset it with: sluicectl usage reset --address {CLIENT}"
    assert daemon.ctl_json("explain", "--address", CLIENT)["reason"] == "over_limit"
    assert daemon.ctl_json("status")["requests"]["refused"] == 1

    for remedy in daemon.ctl_json(*question)["remedies"]:
        follow(daemon, remedy)
        assert create(daemon, 3) == [200, 200, 429]


def test_explain_says_what_is_wrong_with_a_key(sluice, store):
    daemon = sluice("quota")
    key = daemon.add_key("o'brien & co", "legacy")

    def explain(*words):
        return daemon.ctl_json("explain", *words, "GET", "/v1/links")

    assert explain("--address", CLIENT)["summary"] == "refused with 401: the route needs a key"
    assert explain("--key", "stranger")["summary"] == "refused with 401: no account has this key"
    answer = explain("--key", key)
    assert answer["summary"] == "refused with 403: the configuration has no plan legacy"
    follow(daemon, answer["remedies"][0])
    daemon.ctl("ban", "import", "-", input="::/0\n0.0.0.0/0\n")
    assert explain("--key", key)["verdict"] == "passed"
    assert explain("--key", key, "--address", CLIENT)["reason"] == "banned"
    daemon.ctl("key", "revoke", key)
    assert "the key is revoked" in daemon.ctl("explain", "--key", key)


def test_explain_and_usage_take_what_other_commands_print(sluice, store):
    daemon = sluice("tiers")
    key = daemon.add_key("acme", "free")
    daemon.add_key("short", "pro", "0123456789ab")
    make_links(daemon, key, 4)
    (listed,) = daemon.ctl_json("key", "list", "acme")["keys"]

    answer = daemon.ctl_json("explain", "--key", listed["id"], "POST /v1/links")
    assert (answer["account"], answer["reason"]) == ("acme", "over_limit")
    assert "not a method" in daemon.try_ctl("explain", "--key", key, "PSOT", "/v1/links").stderr
    assert daemon.ctl_json("usage", "show", "--key", "0123456789ab")["account"] == "short"
    assert "has this id" in daemon.try_ctl("explain", "--key", "f" * 12).stderr
    daemon.ctl("usage", "reset", "--key", listed["id"])
    assert make_links(daemon, key) == [200]


def test_both_layers_follow_bans_allows_and_overrides(sluice, network, store):
    daemon = sluice(routes=[CREATE], kernel={"interfaces": [network.interface]})

    def is_dropped(source):
        try:
            daemon.connect(source, namespace=network.client, timeout=0.2).close()
        except TimeoutError:
            return True
        return False

    def is_served(source):
        return daemon.get(source=source, namespace=network.client).status == 200

    daemon.ctl("ban", "add", "198.51.100.0/24", "--for", "1h", "--reason", "spam")
    daemon.ctl("allow", "add", "198.51.100.7")
    assert is_served("198.51.100.7") and is_dropped("198.51.100.8")
    story = daemon.ctl("explain", "--address", "198.51.100.8", "POST", "/api/create")
    assert story.startswith("dropped in the kernel for another ")
    assert "  ban     198.51.100.0/24  spam" in story
    assert "lift it with: sluicectl ban remove 198.51.100.0/24\n" in story
    assert re.search(r"kernel +eth0: xdp\n.* dropped \(banned \d", daemon.ctl("status"))
    daemon.ctl("ban", "remove", "198.51.100.0/24")

    assert '"connections"?' in failure(
        daemon, "limit", "set", "conections", "--kernel", "--burst=1"
    )
    assert "needs a rate" in failure(daemon, "limit", "set", "newcomers", "--kernel", "--burst=9")
    daemon.ctl("limit", "set", "connections", "--kernel", "--rate", "1/h", "--burst", 2)
    assert re.search(r"connections +kernel .* 1/h +2 +yes", daemon.ctl("limit", "list"))
    assert is_served("198.51.100.9") and is_served("198.51.100.9") and is_dropped("198.51.100.9")
    answer = daemon.ctl_json("explain", "--address", "198.51.100.9")
    assert (answer["verdict"], answer["reason"]) == ("dropped", "connections")
    daemon.ctl("limit", "reset", "connections", "--kernel")
    assert is_served("198.51.100.9")
