"""The packet filter in front of a real daemon: who is dropped, and who is not."""

import socket

import pytest

from harness import Reply, wait_until
from harness.filtering import MODES, filtering, is_dropped, is_served, kernel_status

ABUSER, NEIGHBOUR = "198.51.100.8", "198.51.100.7"

# LeakSanitizer cannot inspect a process that has changed its user.
NO_LEAK_CHECK = {"ASAN_OPTIONS": "detect_leaks=0"}


@pytest.mark.parametrize("mode", MODES)
def test_a_ban_drops_only_its_prefix_on_only_the_protected_port(sluice, network, stack, mode):
    daemon = sluice(kernel=filtering(mode=mode), user="nobody", environment=NO_LEAK_CHECK)
    assert kernel_status(daemon)["interfaces"][0]["mode"] == mode
    daemon.ctl("ban", "add", "198.51.100.0/24")
    daemon.ctl("ban", "add", "2001:db8:0:1::/64")
    daemon.ctl("allow", "add", NEIGHBOUR)

    assert is_dropped(daemon, network, ABUSER)
    assert is_dropped(daemon, network, network.client_ip6s[0])
    assert is_served(daemon, network, NEIGHBOUR)
    assert is_served(daemon, network, network.client_ip6s[1])

    with network.server.entered():
        stack.enter_context(socket.create_server((network.server_ip, 22)))
    with network.client.entered():
        socket.create_connection((network.server_ip, 22), 20, (ABUSER, 0)).close()

    daemon.ctl("ban", "remove", "198.51.100.0/24")
    assert is_served(daemon, network, ABUSER)


def test_a_trusted_proxy_is_never_dropped_and_its_abuser_is_refused(sluice, network):
    limits = {"connections": {"rate": "1/h"}}
    daemon = sluice(kernel=filtering(limits=limits), trusted_proxies=[NEIGHBOUR])
    daemon.ctl("ban", "add", "203.0.113.9")

    def status_for(client):
        headers = {"X-Forwarded-For": client}
        return daemon.get("/", headers, source=NEIGHBOUR, namespace=network.client).status

    assert [status_for("203.0.113.9"), status_for("203.0.113.10")] * 2 == [429, 200] * 2
    assert kernel_status(daemon)["dropped"] == 0


@pytest.mark.parametrize("mode", ["xdp", "tc"])
def test_twenty_megabytes_each_way_lose_no_packet(sluice, network, upstream, mode):
    body = bytes(20_000_000)
    daemon = sluice(kernel=filtering(mode=mode), http={"max_body_bytes": 2 * len(body)})
    upstream.script(Reply(body=body))
    assert daemon.post(body=body, namespace=network.client).body == body
    assert upstream.last.body == body
    assert kernel_status(daemon)["dropped"] == 0


def test_a_limit_changes_live_and_packets_alone_ban_nobody(sluice, network):
    daemon = sluice(kernel=filtering(limits={"connections": {"rate": "1/h", "burst": 2}}))
    assert is_served(daemon, network, ABUSER) and is_served(daemon, network, ABUSER)
    assert is_dropped(daemon, network, ABUSER, "connections")
    assert "connections" in daemon.ctl("explain", "--address", ABUSER)
    assert daemon.ctl_json("ban", "list")["bans"] == []

    daemon.ctl("limit", "set", "connections", "--kernel", "--rate", "1000/s")
    assert is_served(daemon, network, ABUSER)


def test_a_served_client_gets_in_when_newcomers_cannot_even_after_an_upgrade(sluice, network):
    daemon = sluice(kernel=filtering(limits={"newcomers": {"rate": "1/h"}}))
    assert is_served(daemon, network, NEIGHBOUR)
    assert is_dropped(daemon, network, ABUSER, "newcomers")
    assert is_served(daemon, network, NEIGHBOUR)

    daemon.ctl("ban", "add", "198.51.100.9")
    daemon.take_over()
    assert is_served(daemon, network, "198.51.100.10")  # with the new bucket's one token
    assert is_dropped(daemon, network, ABUSER, "newcomers")
    assert is_dropped(daemon, network, "198.51.100.9")
    assert is_served(daemon, network, NEIGHBOUR)


def test_hammering_through_refusals_ends_in_a_kernel_drop(sluice, network):
    limit = {"per": "address", "kind": "bucket", "rate": "1/h"}
    daemon = sluice(
        kernel=filtering(),
        routes=[{"match": "/**", "limits": {"all": limit}}],
        escalate={"rate": "1/min", "burst": 5, "ban": "10m"},
    )
    request = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
    daemon.connect(ABUSER, namespace=network.client).send(20 * request)
    wait_until(lambda: kernel_status(daemon)["bans"], "the ban")
    assert is_dropped(daemon, network, ABUSER)
    assert is_served(daemon, network, NEIGHBOUR)


def test_shadow_mode_counts_drops_and_makes_none(sluice, network):
    daemon = sluice(kernel=filtering(), shadow=True)
    daemon.ctl("ban", "add", ABUSER)
    assert is_served(daemon, network, ABUSER)
    status = kernel_status(daemon)
    assert status["dropped"] == 0 and status["shadowed_drops"]["banned"] > 0

    daemon.reload(shadow=False)
    assert is_dropped(daemon, network, ABUSER)
