"""Accounts and keys through sluicectl, and what clients then see."""

from harness.operating import CLIENT, failure, hashed, make_links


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
