"""Status and reloads, and what outlasts them."""

import json

from harness import free_address, stay_in_window
from harness.operating import BEHIND_PROXY, CLIENT, CREATE, HOURLY, create, failure, make_links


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
