"""Shadow mode, and keys that only the shortener knows."""

import json
import re

import pytest

from harness import Reply, Upstream
from harness.operating import burst_of, follow, hashed, make_links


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
