"""What operators change and read through sluicectl, and what clients then see."""

import hashlib
import json
import re
import shlex

import pytest

from harness import Reply, Upstream, free_address, stay_in_window, wait_until

CLIENT = "203.0.113.9"
HOURLY = {"per": "address", "kind": "rolling", "rate": "2/h"}
CREATE = {"match": ["/api/create", "/api/new"], "limits": {"create": HOURLY}}
BEHIND_PROXY = {"trusted_proxies": ["127.0.0.1"], "routes": [CREATE]}


def hashed(key):
    return "sha256:" + hashlib.sha256(key.encode()).hexdigest()


def create(daemon, times=1, client=CLIENT):
    headers = {"X-Forwarded-For": client}
    return [daemon.post("/api/create", headers).status for _ in range(times)]


def make_links(daemon, key, times=1):
    return [daemon.post("/v1/links", key=key).status for _ in range(times)]


def burst_of(daemon, key):
    return int(daemon.get("/v1/me", key=key).headers["X-RateLimit-Limit"])


def failure(daemon, *words):
    result = daemon.try_ctl(*words)
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    return result.stderr


def follow(daemon, remedy):
    program, *words = shlex.split(remedy["command"])
    assert program == "sluicectl"
    daemon.ctl(*words)


# Accounts and keys


def test_a_made_key_is_shown_once_and_works_until_it_is_revoked(sluice, store):
    daemon = sluice("tiers")
    assert daemon.ctl("account", "set", "acme", "--plan", "PRO") == "acme is on the plan pro\n"
    key = daemon.ctl("key", "add", "acme").strip()
    assert make_links(daemon, key) == [200]

    (listed,) = daemon.ctl_json("key", "list", "acme")["keys"]
    assert listed["hash"] == hashed(key)
    shown = daemon.ctl("account", "show", "acme")
    assert hashed(key) in shown and "links: 5/s bucket, burst 100, per key" in shown
    assert "of acme" in daemon.ctl("key", "revoke", listed["id"].upper())
    assert make_links(daemon, key) == [401]
    assert key not in daemon.log + shown


def test_a_key_may_be_given_raw_hashed_or_on_standard_input(sluice, store):
    daemon = sluice("tiers")
    daemon.add_key("acme", "pro", "0123456789abcdef")
    daemon.ctl("key", "add", "acme", hashed("second").upper())
    daemon.ctl("key", "add", "acme", "-", input="\ufeffthird \r\n")
    keys = ["0123456789abcdef", "second", "third"]
    assert [make_links(daemon, key) for key in keys] == [[200]] * 3

    daemon.ctl("key", "revoke", "0123456789abcdef")
    daemon.ctl("key", "revoke", "-", input="second\n")
    daemon.ctl("key", "revoke", hashed("third"))
    assert [make_links(daemon, key) for key in keys] == [[401]] * 3


def test_mistakes_about_accounts_and_keys_fail_and_quote_no_key(sluice, store):
    daemon = sluice("tiers")
    daemon.add_key("acme", "pro", "secret-one")
    daemon.ctl("account", "set", "other", "--plan", "pro")
    assert "nobody" in failure(daemon, "account", "show", "nobody")
    complaints = [
        failure(daemon, "key", "add", "nobody", "secret-two"),
        failure(daemon, "key", "add", "other", "secret-one"),
        failure(daemon, "key", "revoke", "secret-typo"),
        failure(daemon, "usage", "show", "--key", "secret-typo"),
    ]
    assert "acme" in complaints[1]
    assert "secret" not in "".join(complaints) + daemon.log

    result = daemon.try_ctl("account", "set", "acme", "--plan", "basci")
    assert result.returncode == 0
    assert 'no plan "basci"; did you mean "basic"?' in result.stderr


def test_removing_an_account_ends_its_keys_and_overrides(sluice, store):
    daemon = sluice("tiers")
    key = daemon.add_key("acme", "pro")
    daemon.ctl("limit", "set", "links", "--account", "acme", "--burst", 7)
    daemon.ctl("account", "remove", "acme")
    assert make_links(daemon, key) == [401]
    assert daemon.ctl_json("status")["overrides"] == []
    assert daemon.ctl_json("account", "list") == {"accounts": []}


def test_names_and_reasons_stay_text_and_tables_line_up(sluice, store):
    daemon = sluice("tiers")
    names = ["a'b\"<i>{plan}%s", "x/../y?z=1&+", "短縮"]
    for name in names:
        daemon.ctl("account", "set", name, "--plan", "free")
        assert daemon.ctl_json("account", "show", name)["account"] == name
    assert sorted(daemon.ctl("account", "list").splitlines()) == [
        "ACCOUNT          PLAN  KEYS",
        "a'b\"<i>{plan}%s  free  0",
        "x/../y?z=1&+     free  0",
        "短縮             free  0",
    ]

    reason = 'say "hi"\x1b[2J\tand\nleave'
    daemon.ctl("ban", "add", CLIENT, "--reason", reason)
    assert daemon.ctl_json("ban", "list")["bans"][0]["reason"] == reason
    for output in daemon.ctl("ban", "list"), daemon.ctl("explain", "--address", CLIENT):
        assert r'say "hi"\x1b[2J\x09and\x0aleave' in output
    assert "\x1b" not in failure(daemon, "account", "show", "\x1b[2J") + daemon.log


# Limits and usage


def test_an_override_for_an_account_beats_one_for_its_plan_until_it_is_reset(sluice, store):
    daemon = sluice("tiers")
    ours, theirs = daemon.add_key("acme", "free"), daemon.add_key("other", "free")
    daemon.ctl("limit", "set", "Links", "--plan", "Free", "--burst", 6)
    daemon.ctl("limit", "set", "links", "--account", "acme", "--rate", "50/s", "--burst", 500)
    assert (burst_of(daemon, ours), burst_of(daemon, theirs)) == (500, 6)

    table = daemon.ctl("limit", "list")
    assert re.search(r"links +plan free +key +bucket +1/75s +6 +in place of 1/75s, burst 4", table)
    assert re.search(r"links +account acme .* 50/s +500", table)
    for output in daemon.ctl("status"), daemon.ctl("reload"):
        assert re.search(r"links +plan free .* hides 1/75s, burst 4", output)

    daemon.ctl("limit", "reset", "links", "--account", "acme")
    assert burst_of(daemon, ours) == 6
    daemon.ctl("limit", "reset", "LINKS", "--plan", "free")
    assert burst_of(daemon, ours) == 4
    assert "has no override" in failure(daemon, "limit", "reset", "links", "--plan", "free")


def test_an_override_for_a_time_ends_by_itself(sluice, store):
    daemon = sluice(BEHIND_PROXY)
    scope = ["create", "--route", "/api/new", "--rate", "1/h"]
    assert daemon.ctl_json("limit", "set", *scope, "--for", "1h")["remaining_s"] == 3600
    assert create(daemon, 2) == [200, 429]
    daemon.ctl("limit", "set", *scope, "--for", "100ms")
    wait_until(lambda: not daemon.ctl_json("status")["overrides"])
    assert create(daemon, 2) == [200, 429]


def test_a_lasting_override_is_not_lost_unawares(sluice):
    daemon = sluice("tiers")
    key = daemon.add_key("acme", "free")
    scope = ["limit", "set", "links", "--account", "acme"]
    daemon.ctl(*scope, "--burst", 1)
    make_links(daemon, key)
    follow(daemon, daemon.ctl_json("explain", "--key", key)["remedies"][1])
    assert [(o["burst"], o["until"]) for o in daemon.ctl_json("status")["overrides"]] == [(2, None)]
    assert "--rate 2/75s --burst 2" in daemon.try_ctl(*scope, "--burst=9", "--for=1h").stderr
    assert "by itself: --burst 9" in daemon.try_ctl(*scope, "--rate=5/s").stderr
    assert daemon.try_ctl(*scope, "--rate=6/s").stderr == ""


def test_an_override_that_cannot_be_meant_is_refused(sluice):
    bulk = {"match": "/v1/bulk", "auth": "required", "plans": ["pro"], "cost": 10}
    twin = {"match": "/api/twin", "limits": {"create": HOURLY}}
    daemon = sluice("tiers", routes=[CREATE, twin, bulk, {"match": "/**", "limits": {"x": HOURLY}}])
    for words, complaint in [
        ("link --plan pro --rate 1/s", 'no limit "link"; did you mean "links"?'),
        ("links --plan prro --rate 1/s", 'no plan "prro"; did you mean "pro"?'),
        ("create --route /api/craete --rate 1/h", 'did you mean "/api/create"?'),
        ("x --route /api/craete --rate 1/h", 'no route "/api/craete"'),
        ("links --route /v1/bulk --rate 1/s", "give --plan or --account"),
        ("links --account nobody --rate 1/s", "nobody"),
        ("links --plan pro --rate ten/min", '"ten/min"'),
        ("links --plan pro --burst 0", '"0" is not a whole number'),
        ("links --plan pro --burst 9", "costs 10, so it could never pass"),
        ("links --plan pro --rate 9/month", "only a fixed window"),
        ("links --plan pro --rate 9/s --for soon", '"soon" is not a length of time'),
        ("create --route /api/create --burst 9", "only a bucket has a burst"),
        ("create --route /api/create --rate 9/min", "shares its counter with /api/twin"),
        ("connections --kernel --rate 9/s", "works alone"),
    ]:
        assert complaint in failure(daemon, "limit", "set", *words.split())
    assert daemon.ctl_json("status")["overrides"] == []


def test_an_override_whose_route_has_gone_is_flagged_and_can_be_reset(sluice):
    daemon = sluice(BEHIND_PROXY)
    daemon.ctl("limit", "set", "create", "--route", "/api/create", "--rate", "9/h")
    assert "matches nothing in the file" in daemon.reload(routes=[{"match": "/other"}])
    assert daemon.ctl_json("limit", "list")["limits"][0]["unused"]
    daemon.ctl("limit", "reset", "create", "--route", "/api/create")
    assert daemon.ctl("limit", "list") == "no limits\n"


def test_a_reload_tells_the_truth_about_renamed_plans_and_limits(sluice):
    daemon = sluice("tiers")
    key = daemon.add_key("acme", "free")
    daemon.ctl("limit", "set", "links", "--plan", "free", "--burst", 6)
    daemon.ctl("limit", "set", "links", "--account", "acme", "--rate", "1/h")
    plans = json.dumps(daemon.config["plans"])

    def rename(old, new):
        daemon.configure(plans=json.loads(plans.replace(f'"{old}"', f'"{new}"')))
        return daemon.ctl_json("reload")

    answer = rename("free", "FREE")
    assert [row["unused"] for row in answer["overrides"]] == [False, False]
    assert not answer.get("warnings") and burst_of(daemon, key) == 6
    assert [row["unused"] for row in rename("links", "creates")["overrides"]] == [True, True]
    (warning,) = rename("free", "hobby")["warnings"]
    assert 'the plan "free" is gone' in warning and make_links(daemon, key) == [403]


def test_a_route_whose_label_is_long_or_unprintable_can_be_overridden(sluice):
    stem = "/" + "/".join(["é" * 100] * 3)
    places = [
        {"match": f"{stem}/a"},
        {"match": f"{stem}/b"},
        {"match": "/", "query": {"q": "a\tb"}},
    ]
    daemon = sluice(routes=[place | {"limits": {"create": HOURLY}} for place in places])
    for count, row in enumerate(daemon.ctl_json("limit", "list")["limits"], 3):
        daemon.ctl("limit", "set", "create", "--route", row["target"], "--rate", f"{count}/h")
    daemon.restart()
    rates = [row["rate"] for row in daemon.ctl_json("limit", "list")["limits"]]
    assert rates == ["3/h", "4/h", "5/h"]


def test_usage_of_an_account_is_read_without_a_charge_and_reset(sluice, store):
    daemon = sluice("quota")
    key = daemon.add_key("acme", "agency")
    stay_in_window(30, 86400)

    def day(*caller):
        limits = daemon.ctl_json("usage", "show", *caller)["limits"]
        return [(row["used"], row["remaining"]) for row in limits if row["limit"] == "day"]

    make_links(daemon, key, 3)
    assert day("--account", "acme") == day("--key", key) == [(3, 9997)]
    assert re.search(r"day .* 3 +9,997", daemon.ctl("usage", "show", "--account", "acme"))
    daemon.ctl("usage", "reset", "--account", "acme")
    assert daemon.get("/v1/me", key=key).headers["RateLimit-Remaining-Day"] == "9999"


def test_usage_is_reset_for_one_key_all_keys_or_one_address(sluice, store):
    daemon = sluice("tiers")
    keys = [daemon.add_key("acme", "free"), daemon.add_key("acme", "free"), None]
    for key in keys:
        assert make_links(daemon, key, 5)[-1] == 429

    def usable():
        balances = (daemon.get("/v1/me", key=key).headers["X-RateLimit-Remaining"] for key in keys)
        return [balance == "4" for balance in balances]

    assert len(daemon.ctl_json("usage", "show", "--account", "acme")["limits"]) == 2
    daemon.ctl("usage", "reset", "--key", keys[0])
    assert usable() == [True, False, False]
    daemon.ctl("usage", "reset", "--account", "acme")
    assert usable() == [True, True, False]
    daemon.ctl("usage", "reset", "--address", "127.0.0.1")
    assert usable() == [True, True, True]


# Bans and allows


def test_an_allow_beats_a_ban(sluice, store):
    daemon = sluice(BEHIND_PROXY)
    assert daemon.ctl("ban", "add", "198.51.100.0/24", "--for", "10m").endswith("/24 for 10m\n")
    daemon.ctl("allow", "add", "198.51.100.7")
    assert create(daemon, 3, "198.51.100.7") == [200] * 3
    assert create(daemon, 1, "198.51.100.8") == [429]
    assert re.search(r"198\.51\.100\.7/32 .* never", daemon.ctl("allow", "list"))
    assert "beats this ban" in daemon.try_ctl("ban", "add", "198.51.100.7").stderr
    assert "lasted for good" in daemon.try_ctl("ban", "add", "198.51.100.7", "--for=1h").stderr
    assert "198.51.100.0/24 covers it" in failure(daemon, "ban", "remove", "198.51.100.8")
    assert '"198.51.100.256"' in failure(daemon, "ban", "add", "198.51.100.256")

    daemon.ctl("allow", "remove", "198.51.100.7")
    assert create(daemon, 1, "198.51.100.7") == [429]
    daemon.ctl("ban", "remove", "198.51.100.0/24")
    assert create(daemon, 1, "198.51.100.8") == [200]


def test_lifting_an_automatic_ban_clears_its_strikes_and_refusals(sluice, store):
    daemon = sluice(BEHIND_PROXY, escalate={"rate": "1/h", "burst": 5, "ban": "10m"})

    def hammer():
        create(daemon, 10)
        (ban,) = wait_until(lambda: daemon.ctl_json("ban", "list")["bans"])
        return ban

    assert hammer()["automatic"]
    assert re.search(r"automatic: .*\(first ban\)", daemon.ctl("explain", "--address", CLIENT))
    daemon.ctl("ban", "remove", CLIENT)
    create(daemon, 2)
    assert daemon.ctl("ban", "list") == "no bans\n"
    ban = hammer()
    assert ban["strikes"] == 1 and ban["remaining_s"] <= 601


# Explain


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


# Status and reloads


def test_status_is_the_default_and_notices_an_untrusted_proxy(sluice, store):
    daemon = sluice(routes=[CREATE])
    assert create(daemon, 3) == [200, 200, 429]
    result = daemon.try_ctl()
    assert daemon.address in result.stdout and "the daemon works alone" in result.stdout
    assert "2 passed, 1 refused (over_limit 1)" in result.stdout
    assert f"{store}, healthy" in result.stdout
    assert "an untrusted peer sends X-Forwarded-For" in result.stderr
    assert daemon.ctl_json("status")["pid"] == daemon.pid
    assert json.loads(daemon.ctl("--json", "top"))


def test_counters_bans_and_overrides_outlast_a_reordering_and_a_restart(sluice, store):
    other = {"match": "/api/other", "limits": {"other": HOURLY}}
    daemon = sluice(BEHIND_PROXY, routes=[CREATE, other])
    daemon.ctl("limit", "set", "create", "--route", "/api/create", "--rate", "3/h")
    daemon.ctl("ban", "add", "192.0.2.0/24")
    assert create(daemon) == [200]
    daemon.reload(routes=[other, CREATE])
    assert create(daemon) == [200]
    daemon.restart()
    assert create(daemon, 2) == [200, 429]
    assert create(daemon, 1, "192.0.2.1") == [429]


def test_a_bad_file_is_named_and_a_reload_of_it_changes_nothing(sluice):
    daemon = sluice(BEHIND_PROXY)
    good = daemon.config_path.read_text()
    for text, complaint in [
        (good.replace('"routes"', '"ruotes"'), "ruotes"),
        (good.replace('"workers"', '"workers": 1, "workers"'), "workers"),
        ("", "empty"),
    ]:
        daemon.config_path.write_text(text)
        assert complaint in failure(daemon, "reload")
        start = daemon.run("--check")
        assert start.returncode == 1 and complaint in start.stderr
    assert create(daemon, 3) == [200, 200, 429]

    address = daemon.address
    assert "take a restart: listen, workers\n" in daemon.reload(workers=3, listen=[free_address()])
    status = daemon.ctl("status")
    assert address in status and "waiting for a restart: listen, workers\n" in status


def test_a_crowd_of_addresses_evicts_no_account_and_forgives_no_one(sluice):
    daemon = sluice("quota", max_counters=1024, trusted_proxies=["127.0.0.1"])
    daemon.reload(routes=[CREATE, *daemon.config["routes"]])
    key = daemon.add_key("acme", "agency")
    stay_in_window(60, 86400)
    assert make_links(daemon, key) + create(daemon, 3) == [200, 200, 200, 429]
    client = daemon.client()
    for number in range(2000):
        client.post("/api/create", {"X-Forwarded-For": f"10.0.{number // 256}.{number % 256}"})
    assert create(daemon) == [429]
    assert daemon.get("/v1/me", key=key).headers["RateLimit-Remaining-Day"] == "9998"
    assert "raise `max_counters`" in daemon.try_ctl("status").stderr


def test_the_control_socket_answers_when_clients_have_taken_every_descriptor(sluice):
    daemon = sluice(BEHIND_PROXY, wrapper=["prlimit", "--nofile=64"], workers=1)
    for _ in range(100):
        daemon.connect()
    assert daemon.ctl_json("status")["connections"] < 64
    daemon.ctl("ban", "add", CLIENT)
    assert len(daemon.log.splitlines()) < 12


# Adoption


def test_shadow_reports_who_would_be_refused_and_a_reload_enforces_it(sluice, upstream, store):
    daemon = sluice("tiers", shadow=True)
    line = {"account": "acme", "plan": "free", "keys": [hashed("theirs")]}
    daemon.reload(keys={"unknown": "free"})
    daemon.ctl("account", "import", "-", input=json.dumps(line))
    assert make_links(daemon, "theirs", 6) + make_links(daemon, "new") == [200] * 7
    assert "SHADOW" in daemon.ctl("status")
    assert daemon.ctl("explain", "--key", "theirs", "POST", "/v1/links").startswith(
        "passes, but without shadow would be refused with 429"
    )
    report = daemon.ctl("shadow")
    assert report.startswith("2 of 7 requests")
    assert re.search(r"\n2 .* POST /v1/links +links +free +account acme\n", report)

    daemon.ctl("shadow", "reset")
    assert daemon.ctl_json("shadow")["callers"] == []
    daemon.reload(shadow=False)
    assert make_links(daemon, "theirs") == [429]
    assert "never had this key" in daemon.try_ctl("key", "revoke", "new").stderr
    assert make_links(daemon, "new") == [401]


@pytest.fixture
def directory(stack):
    lookup = stack.enter_context(Upstream())
    lookup.default = Reply(200, json.dumps({"account": "acme", "plan": "free"}))
    return lookup


def test_keys_that_only_the_shortener_knows_can_be_managed(sluice, directory):
    daemon = sluice("tiers", keys={"lookup": f"http://{directory.address}/keys"})
    assert make_links(daemon, "theirs", 5)[-1] == 429
    answer = daemon.ctl_json("explain", "--key", "theirs", "POST", "/v1/links")
    assert (answer["account"], answer["reason"]) == ("acme", "over_limit")
    for remedy in answer["remedies"]:
        follow(daemon, remedy)
    assert daemon.ctl_json("usage", "show", "--key", "theirs")["limits"][0]["used"] == 0
    assert burst_of(daemon, "theirs") == 8
