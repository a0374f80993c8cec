"""Overrides and usage through sluicectl, and what clients then see."""

import json
import re

from harness import stay_in_window, wait_until
from harness.operating import (
    BEHIND_PROXY,
    CREATE,
    HOURLY,
    burst_of,
    create,
    failure,
    follow,
    make_links,
)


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
