"""The control socket's HTTP API, through curl and raw connections."""

import json
import os
import re
import socket
import stat

import pytest

from harness import ROOT, run


@pytest.fixture
def daemon(sluice):
    return sluice("tiers")


@pytest.fixture
def api(daemon):
    def call(method, target, body=None):
        data = [] if body is None else ["--data-binary", "@-"]
        result = run(
            *["curl", "-sS", "--unix-socket", daemon.control_path, "-w", "%{http_code}"],
            *["-X", method, *data, f"http://sluice{target}"],
            input=body if isinstance(body, str) else json.dumps(body),
        )
        return int(result.stdout[-3:]), json.loads(result.stdout[:-3])

    return call


def test_curl_can_do_what_sluicectl_does(daemon, api, store):
    assert api("PUT", "/v1/accounts/a+b%20c", {"plan": "free"})[1]["account"] == "a+b c"
    key = api("POST", "/v1/accounts/a+b%20c/keys")[1]["key"]
    assert api("PUT", "/v1/limits/links", {"account": "a+b c", "burst": 9})[0] == 200
    assert daemon.post("/v1/links", key=key).headers["X-RateLimit-Remaining"] == "8"
    assert api("GET", "/v1/usage?account=a%2Bb+c")[1]["limits"][0]["used"] == 1
    assert api("POST", "/v1/import/bans?for=1h", "192.0.2.1\n192.0.2.2\n")[1]["bans"] == 2
    assert api("DELETE", "/v1/bans?prefix=192.0.2.1/32")[0] == 200
    assert [ban["prefix"] for ban in api("GET", "/v1/bans")[1]["bans"]] == ["192.0.2.2/32"]


def test_pages_lead_to_each_other(api, store):
    for name in "abcde":
        api("PUT", f"/v1/accounts/{name}?plan=pro")
        api("PUT", f"/v1/limits/links?account={name}&burst=1")
    for path, field in ("accounts", "account"), ("limits", "target"):
        names, cursor = [], {}
        while cursor != {"cursor": None}:
            page = api("GET", f"/v1/{path}?page_size=2", cursor)[1]
            names += [row[field] for row in page[path] if row.get("scope") != "plan"]
            cursor = {"cursor": page["next"]}
        assert sorted(names) == list("abcde")


def test_a_bad_call_gets_its_status_and_a_message(api):
    for method, target, body, status, complaint in [
        ("GET", "/status", None, 404, "try /v1/status"),
        ("GET", "/v1/accounts/nobody", None, 404, "nobody"),
        ("GET", "/v1/reload", None, 405, "takes only POST"),
        ("POST", "/v1/bans", None, 400, '"prefix" is missing'),
        ("POST", "/v1/bans", "{", 400, "the body"),
        ("POST", "/v1/bans", [], 400, "must be a JSON object"),
        ("POST", "/v1/bans", {"prefix": ["192.0.2.1"]}, 400, "must be a string"),
        ("POST", "/v1/bans", {"prefix": "192.0.2.1", "fro": "1h"}, 400, 'did you mean "for"?'),
        ("POST", "/v1/bans?prefix=192.0.2.1", {"prefix": "192.0.2.2"}, 400, "given twice"),
        ("POST", "/v1/bans?prefix=192.0.2.1&for=", None, 400, '"for" is empty'),
        ("POST", "/v1/bans?prefix=192.0.2.1&reason=%FF", None, 400, "not UTF-8"),
        ("POST", "/v1/bans", {"prefix": "192.0.2.1", "reason": "x" * 201}, 400, "200 bytes"),
        ("POST", "/v1/bans", " " * 70_000, 413, "64 KiB"),
        ("PUT", "/v1/accounts/a%00b?plan=pro", None, 400, "not UTF-8"),
        ("GET", "/v1/bans?page_size=10001", None, 400, "from 1 to 10000"),
        ("GET", "/v1/usage", None, 400, "exactly one"),
        ("GET", "/v1/explain?address=192.0.2.0/24", None, 400, "many clients"),
    ]:
        answer = api(method, target, body)
        assert answer[0] == status and complaint in answer[1]["error"]["message"], answer
    assert api("GET", "/v1/bans")[1]["bans"] == []


def test_stuck_and_vanished_clients_delay_no_one(daemon, stack):
    def send(text):
        connection = stack.enter_context(socket.socket(socket.AF_UNIX))
        connection.settimeout(20)
        connection.connect(daemon.control_path)
        connection.sendall(text.encode())
        return connection

    upload = (
        "POST /v1/import/bans HTTP/1.1\r\nHost: sluice\r\nContent-Length: %d\r\n\r\n192.0.2.1\n"
    )
    for _ in range(8):
        send("GET /v1/sta")
        send(upload % 1000)
        send("GET /v1/accounts HTTP/1.1\r\nHost: sluice\r\n\r\n").close()
    send(upload % 1000).close()
    assert send(upload % (257 << 20)).recv(12) == b"HTTP/1.1 413"
    assert daemon.ctl("ban", "import", "-", input="192.0.2.2") == "imported 1 ban\n"
    assert len(daemon.ctl_json("ban", "list")["bans"]) == 1


def test_only_the_owner_and_group_may_open_the_socket(daemon):
    assert stat.S_IMODE(os.stat(daemon.control_path).st_mode) == 0o660


def test_the_manual_has_every_endpoint():
    table = re.findall(r'\{"([A-Z]+)", "(/v1/\S+)"', (ROOT / "daemon/control/api.c").read_text())
    manual = re.findall(r"^\| `([A-Z]+) (\S+)`", (ROOT / "docs/control-api.md").read_text(), re.M)
    assert table and sorted(manual) == sorted(table)
