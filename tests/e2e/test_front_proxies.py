"""The configurations in examples/front/, on real servers, against Sluice's own proxy."""

import re

import pytest

from harness import ROOT, Client, Network, Process, Reply, example, free_address, is_listening
from harness import wait_until

FORGED = {
    "Sluice-Plan": "pro",
    "Sluice_Account": "boss",
    "Max-Link-Life-Api": "999999",
    "Max_Link_Life_Web": "999999",
    "X-Forwarded-For": "203.0.113.9",
    "X-Forwarded-Uri": "/free",
    "X-Forwarded-Method": "GET",
    "Origin": "https://app.example",
}
SERVERS_OWN = {"connection", "date", "server", "content-length", "transfer-encoding"}


def configuration():
    tiers, quota = example("tiers"), example("quota")
    hourly = {"hourly": {"per": "address", "kind": "bucket", "rate": "1/h"}}
    routes = [
        {"match": "/free"},
        {"match": "/standard", "limits": hourly, "reply": "ietf"},
        quota["routes"][0] | {"match": "/quota/**"},
    ]
    plans = tiers["plans"] | quota["plans"]
    # No window may end, and no token come back, between two visits that are compared.
    for plan in plans.values():
        for limit in plan.get("limits", {}).values():
            size = limit.get("burst", int(limit["rate"].partition("/")[0]))
            limit.update(kind="bucket", rate="1/day", burst=size)
    cors = {"origins": [FORGED["Origin"]]}
    return {"plans": plans, "routes": routes + tiers["routes"], "cors": cors}


def filled_in(name, replacements):
    text = (ROOT / "examples/front" / name).read_text()
    return re.sub("|".join(map(re.escape, replacements)), lambda old: replacements[old[0]], text)


def nginx_command(folder, text):
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; pid {folder}/nginx.pid; error_log stderr; events {{}}\n"
        f"http {{ access_log off; {paths}\n{text}}}\n"
    )
    return ["nginx", "-e", "stderr", "-c", folder / "nginx.conf"]


def caddy_command(folder, text):
    (folder / "Caddyfile").write_text("{\nadmin off\n}\n" + text)
    return ["env", f"HOME={folder}", "caddy", "run", "--config", folder / "Caddyfile"]


def start(stack, folder, command, address, namespace=None):
    words = namespace.command(*command) if namespace else command
    server = stack.enter_context(Process(words, folder / "front.log"))
    server.wait_until(lambda: is_listening(address, namespace), "the front proxy")


def steady(text):
    """Without what differs from one moment or request to the next."""
    text = re.sub(r"\b[0-9a-f]{32}\b", "ID", text)
    return re.sub(r"\b\d{10}\b|(?<=t=)\d+|(?<=in )\d+|(?<=Seconds\":)\d+", "N", text)


def visit(daemon, client, upstream):
    """What the client and the upstream see of one of each kind of verdict."""
    agency, free = daemon.add_key("studio", "agency"), daemon.add_key("hobby", "free")
    calls = [
        *[("POST", "/v1/links?x=%41", None)] * 5,
        ("POST", "/v1/links", free),
        ("POST", "/v1/links", "wrong"),
        ("GET", "/quota/a", agency),
        ("GET", "/quota/a", agency),
        ("GET", "/quota/a", free),
        ("GET", "/standard", None),
        ("GET", "/standard", None),
        ("GET", "/free", None),
    ]
    own = {"Content-Type": "text/plain", "Access-Control-Allow-Origin": FORGED["Origin"]}
    upstream.default = Reply(headers=own)
    upstream.script(Reply(headers=own | {"X-RateLimit-Remaining": "99"}))
    upstream.requests.clear()
    answers = []
    for method, target, key in calls:
        response = client.request(method, target, FORGED, "{}" if method == "POST" else "", key)
        headers = [
            (name.lower(), "N" if name.lower() == "retry-after" else steady(value))
            for name, value in response.headers.fields
            if name.lower() not in SERVERS_OWN
        ]
        answers.append((response.status, sorted(headers), steady(response.text)))
    ours = re.compile("sluice|max.link|x-forwarded-for|x-request-id", re.I)
    forwarded = [
        (each.method, each.target, each.body)
        + tuple(
            sorted(
                (name.lower(), steady(value))
                for name, value in each.headers.fields
                if ours.match(name)
            )
        )
        for each in upstream.requests
    ]
    return answers, forwarded


def assert_same_as_the_proxy(sluice, upstream, behind, client, **options):
    direct = sluice(configuration(), listen=[options.pop("listen", free_address())])
    expected = visit(direct, direct.client(**options), upstream)
    statuses = [status for status, _, _ in expected[0]]
    assert statuses == [200] * 4 + [429, 200, 401, 200, 200, 403, 200, 429, 200]
    answers, forwarded = visit(behind, client, upstream)
    for seen, wanted in zip(answers + forwarded, expected[0] + expected[1], strict=True):
        assert seen == wanted


@pytest.mark.parametrize(
    "name, command_for", [("nginx-decide.conf", nginx_command), ("Caddyfile", caddy_command)]
)
def test_decide_mode_gives_what_the_proxy_gives(sluice, upstream, stack, folder, name, command_for):
    front, decide = free_address(), free_address()
    listen = [{"address": decide, "mode": "decide"}]
    daemon = sluice(configuration(), listen=listen, trusted_proxies=["127.0.0.1"])
    places = {":8080": front[front.index(":") :], "127.0.0.1:8081": decide}
    text = filled_in(name, places | {"127.0.0.1:3000": upstream.address})
    start(stack, folder, command_for(folder, text), front)
    client = stack.enter_context(Client(front, "127.0.0.2"))
    assert_same_as_the_proxy(sluice, upstream, daemon, client, source="127.0.0.2")

    daemon.stop()
    assert client.get("/free").status in (502, 503)


def test_decide_listener_reads_only_a_trusted_proxys_headers(sluice, upstream):
    listen = [{"address": free_address(), "mode": "decide"}]
    daemon = sluice(configuration(), listen=listen, trusted_proxies=["127.0.0.1"])
    call = {"X-Forwarded-Method": "GET", "X-Forwarded-Uri": "/free"}
    passed = daemon.get("/quota/a", call)
    assert (passed.status, passed.body) == (200, b"")
    assert passed.headers["Sluice-Plan"] == passed.headers["Max-Link-Life-Api"] == ""
    assert daemon.get("/free", call | {"X-Forwarded-Uri": "/quota/a"}).status == 401
    assert daemon.get("/free").json()["error"]["code"] == "incomplete_forward_auth"
    assert daemon.get("/", call, source="127.0.0.2").json()["error"]["code"] == "untrusted_proxy"
    assert not upstream.requests


def test_nginx_ends_tls_and_xdp_guards_its_port(
    sluice, upstream, network, authority, stack, folder
):
    daemon = sluice(
        configuration(),
        listen=["127.0.0.1:8080"],
        trusted_proxies=["127.0.0.1"],
        kernel={"interfaces": [Network.interface], "ports": [443]},
        escalate={"rate": "1/min", "burst": 20},
    )
    pair, front = authority.issue(), f"{Network.server_ip}:443"
    files = {
        "/etc/ssl/shortener/fullchain.pem": str(pair.cert),
        "/etc/ssl/shortener/key.pem": str(pair.key),
    }
    start(
        stack,
        folder,
        nginx_command(folder, filled_in("nginx-tls.conf", files)),
        front,
        network.server,
    )

    def client_at(source, timeout=20):
        options = {"namespace": network.client, "tls": authority.client_context()}
        return stack.enter_context(Client(front, source, timeout=timeout, **options))

    abuser, neighbour = Network.client_ips[:2]
    direct = {"listen": f"{Network.server_ip}:8081", "source": abuser, "namespace": network.client}
    assert_same_as_the_proxy(sluice, upstream, daemon, client_at(abuser), **direct)

    hammer = client_at(abuser, timeout=1)
    with pytest.raises(TimeoutError):
        wait_until(lambda: hammer.post("/v1/links").status != 429, "the kernel to drop it")
    assert client_at(neighbour).post("/v1/links").status == 200
    assert daemon.ctl_json("status")["kernel"]["drops"]["banned"] > 0
