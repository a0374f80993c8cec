"""Account files and block lists, as people really save them, and at size."""

import gzip
import hashlib
import json
import os
import subprocess

import pytest

from harness import BUILD, run

HASH = hashlib.sha256(b"first").hexdigest()
ACCOUNTS = (
    f'{{"account":"acme","plan":"pro","keys":["sha256:{HASH}"]}}\n'
    '{"account":"bare","plan":"free","keys":[]}\n'
)
BANS = "; a header\n192.0.2.0/24 ; SBL1\n# more\n2001:db8::/32\n203.0.113.9\n"

SPELLINGS = {
    "plain": str.encode,
    "gzipped": lambda text: gzip.compress(text.encode()),
    "from Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "spaced": lambda text: ("\n  " + text.replace("\n", " \t\n\n ")).encode(),
    "with CR": lambda text: text.replace("\n", "\r").encode(),
    "with a comment": lambda text: ("# exported today\n" + text).encode(),
    "unended": lambda text: text.rstrip().encode(),
    "in capitals": lambda text: text.upper()
    .replace("ACME", "acme")
    .replace("BARE", "bare")
    .encode(),
}


def numbered_accounts(count):
    return "".join(
        json.dumps({"account": f"a{number}", "plan": "pro", "keys": [f"key-{number}"]}) + "\n"
        for number in range(count)
    )


def test_every_spelling_of_a_file_reads_the_same(sluice, folder):
    daemon = sluice("tiers")
    path = folder / "input"
    for name, spell in SPELLINGS.items():
        path.write_bytes(spell(ACCOUNTS))
        result = daemon.try_ctl("account", "import", path)
        assert (result.stdout, result.stderr) == ("imported 2 accounts and 1 key\n", ""), name
        assert sorted(daemon.ctl("account", "export").splitlines()) == ACCOUNTS.splitlines(), name

        path.write_bytes(spell(BANS))
        assert (
            daemon.ctl("ban", "import", path, "--for=1d", "--reason", name) == "imported 3 bans\n"
        )
        bans = {ban["prefix"]: ban["reason"] for ban in daemon.ctl_json("ban", "list")["bans"]}
        assert bans == dict.fromkeys(["192.0.2.0/24", "2001:db8::/32", "203.0.113.9/32"], name)
    assert daemon.post("/v1/links", key="first").status == 200


def test_a_bad_line_is_named_and_nothing_is_imported(sluice, store):
    daemon = sluice("tiers")
    daemon.add_key("owner", "pro", "secret-taken")
    before = daemon.ctl("account", "export")
    for line, complaint in [
        ('{"account":"x","plan":"pro","keys":["secret"', "not valid JSON"),
        ('["secret"]', "a JSON array"),
        ('"secret"', "one object a line"),
        ('{"account":"x","plan":"pro"},', "ends with a comma"),
        ('{"account":"x"}', '"plan" is missing'),
        ('{"account":7,"plan":"pro"}', '"account" must be a string'),
        ('{"account":"x","plan":"pro","key":"secret"}', 'unknown field "key"'),
        ('{"account":"x","plan":"pro","keys":"secret"}', "must be a list"),
        ('{"account":"x","plan":"pro","keys":["sha256:secret"]}', "64 hex digits"),
        ('{"account":"%s","plan":"pro"}' % ("x" * 129), "longer than 128 bytes"),
        ('{"account":"acme","plan":"free"}', '"pro" on line 1'),
        ('{"account":"x","plan":"pro","keys":["first"]}', "acme"),
        ('{"account":"x","plan":"pro","keys":["secret-taken"]}', "owner"),
    ]:
        result = daemon.try_ctl("account", "import", "-", input=f"{ACCOUNTS}\n{line}\n")
        assert result.returncode == 1
        assert "standard input: line 4: " in result.stderr and complaint in result.stderr
        assert "secret" not in result.stderr
    assert daemon.ctl("account", "export") == before

    result = daemon.try_ctl("ban", "import", "-", input=BANS + "192.0.2.300\n")
    assert result.returncode == 1 and "line 6" in result.stderr
    assert daemon.ctl("ban", "list") == "no bans\n"


def test_a_block_list_never_shortens_a_ban(sluice):
    daemon = sluice("tiers")
    daemon.ctl("ban", "add", "192.0.2.0/24", "--reason", "for good")
    daemon.ctl("ban", "add", "203.0.113.9", "--for", "1h")
    assert "1 stood already" in daemon.ctl("ban", "import", "-", "--for", "2d", input=BANS)
    ends = {ban["prefix"]: ban["remaining_s"] for ban in daemon.ctl_json("ban", "list")["bans"]}
    assert ends["192.0.2.0/24"] is None and ends["203.0.113.9/32"] > 86400
    for kind in "ban", "account":
        assert "the file holds no" in daemon.try_ctl(kind, "import", "-").stderr


def test_what_can_hardly_be_meant_is_imported_with_a_warning(sluice):
    line = json.dumps({"account": "x", "plan": "fre", "keys": [HASH]})
    result = sluice("tiers").try_ctl("account", "import", "-", input=ACCOUNTS + line)
    assert result.returncode == 0
    assert 'line 3: the configuration has no plan "fre"; did you mean "free"?' in result.stderr
    assert 'put "sha256:" before each' in result.stderr


def test_bringing_back_a_revoked_key_is_never_silent(sluice, store):
    daemon = sluice("tiers")
    accounts = numbered_accounts(3)
    assert daemon.try_ctl("account", "import", "-", input=accounts).stderr == ""
    for key in "key-0", "key-1", "key-2":
        daemon.ctl("key", "revoke", key)
    assert "had been revoked" in daemon.try_ctl("key", "add", "a0", "key-0").stderr
    warning = daemon.try_ctl("account", "import", "-", input=accounts).stderr
    assert "2 of the keys had been revoked and now work again, the first on line 2" in warning


def test_lists_longer_than_a_page_come_whole(sluice):
    daemon = sluice("tiers")
    crowded = {"account": "crowded", "plan": "pro", "keys": [f"k{n}" for n in range(10_001)]}
    daemon.ctl("account", "import", "-", input=numbered_accounts(10_500) + json.dumps(crowded))
    names = [row["account"] for row in daemon.ctl_json("account", "list")["accounts"]]
    assert len(names) == len(set(names)) == 10_501

    exported = [json.loads(line) for line in daemon.ctl("account", "export").splitlines()]
    assert len({key for line in exported for key in line["keys"]}) == 20_501
    assert max(len(line["keys"]) for line in exported) == 10_000

    daemon.ctl("ban", "import", "-", input="".join(f"2001:db8:{n:x}::/48\n" for n in range(10_500)))
    assert len(set(daemon.ctl("ban", "list").splitlines())) == 1 + 10_500


def test_an_export_that_cannot_be_written_fails(sluice):
    daemon = sluice("tiers")
    daemon.add_key("acme", "pro")
    command = f"{BUILD}/sluicectl --socket {daemon.control_path} account export >/dev/full"
    result = run("sh", "-c", command, check=False)
    assert result.returncode == 1 and "cannot write" in result.stderr


def test_a_file_that_is_damaged_or_too_large_is_refused_in_bounded_memory(sluice, folder):
    daemon = sluice("tiers")
    (folder / "cut.gz").write_bytes(gzip.compress(ACCOUNTS.encode())[:-10])
    (folder / "huge.gz").write_bytes(gzip.compress(b"\n" * (1 << 20)) * 4096)
    (folder / "wide").write_text("[" + "0," * (5 << 20) + "0]")
    for name, complaint in [
        ("absent", "No such file"),
        ("cut.gz", "cut-off gzip"),
        ("huge.gz", "limit of 256 MiB"),
        ("wide", "line 1: longer than 8 MiB"),
    ]:
        command = [BUILD / "sluicectl", "--socket", daemon.control_path, "account", "import"]
        cap = {"ASAN_OPTIONS": "hard_rss_limit_mb=1500"}
        result = run(*command, folder / name, check=False, timeout=30, environment=cap)
        assert result.returncode == 1 and complaint in result.stderr


@pytest.mark.parametrize("store", ["redis"])
def test_an_import_that_waits_shows_progress_and_delays_no_one(sluice, store, redis, folder, stack):
    daemon = sluice("endpoints")
    (folder / "accounts").write_text(ACCOUNTS)
    screen, terminal = os.openpty()
    stack.callback(os.close, screen)
    command = [BUILD / "sluicectl", "--socket", daemon.control_path, "account", "import"]
    redis.pause()
    with subprocess.Popen([*command, folder / "accounts"], stderr=terminal) as importing:
        os.close(terminal)
        try:
            assert b"storing: 0%" in os.read(screen, 100)
            assert daemon.get("/api/check").status == 200
            assert daemon.ctl("ban", "list") == "no bans\n"
            assert importing.poll() is None
        finally:
            redis.resume()
    assert importing.returncode == 0
