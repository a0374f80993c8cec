"""The example shortener, behind examples/tiers.json."""

import json

import pytest

from harness import ROOT, Process, free_port, is_listening, wait_until


@pytest.fixture
def site(stack, folder, sluice):
    port = free_port()
    shortener = stack.enter_context(Process([ROOT / "examples/shortener.py", port], folder / "log"))
    shortener.wait_until(lambda: is_listening(f"127.0.0.1:{port}"), "the shortener")
    return sluice("tiers", upstream=[f"127.0.0.1:{port}"])


def create(site, headers=(), key=None, **wish):
    return site.post("/v1/links", headers, key=key, body=json.dumps(wish))


def test_a_guest_cannot_claim_a_longer_life_than_its_plan_gives(site):
    forged = {"Max-Link-Life-Api": "999999"}
    link = create(site, forged, url="https://example.com/", life_seconds=999999).json()
    assert (link["plan"], link["life_seconds"]) == ("guest", 3600)


def test_a_link_redirects_until_it_expires(site):
    lasting = create(site, url="https://example.com/a").json()["code"]
    brief = create(site, url="https://example.com/b", life_seconds=1).json()["code"]
    wait_until(lambda: site.get(f"/{brief}").status == 404, "the link to expire")
    assert site.get(f"/{lasting}").headers["Location"] == "https://example.com/a"


def test_what_is_not_a_link_gets_400(site):
    key = site.add_key("acme", "pro")
    for url in ("javascript:alert(1)", "https://example.com/\r\nSet-Cookie: a=b", "", 7):
        assert create(site, key=key, url=url).status == 400
    for life in (0, "long", 1.5, True):
        assert create(site, key=key, url="https://example.com/", life_seconds=life).status == 400
    for body in ("", "[]", "{", "[" * 8000, " " * 9000):
        assert site.post("/v1/links", key=key, body=body).status == 400
