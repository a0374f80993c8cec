"""The packet filter on real interfaces: modes, neighbours, crashes, upgrades and bad input."""

import fcntl
import os
import socket
import struct
import threading
import time

import pytest

from harness import run, wait_until
from harness.filtering import (
    attached_programs,
    filtering,
    is_connected,
    is_dropped,
    is_served,
    kernel_status,
    start_connecting,
)

ABUSER, NEIGHBOUR = "198.51.100.8", "198.51.100.7"

TUNSETIFF = 0x400454CA
TUN_WITH_ONLY_A_VIRTIO_HEADER = 0x5001


def interface_of(daemon):
    return kernel_status(daemon)["interfaces"][0]


def assert_filters(daemon, network):
    daemon.ctl("ban", "add", ABUSER)
    assert is_dropped(daemon, network, ABUSER)
    assert is_served(daemon, network, NEIGHBOUR)


def test_auto_filters_jumbo_frames(sluice, network):
    for host in (network.server, network.client):
        host.ip("link set eth0 mtu 9000")
    daemon = sluice(kernel=filtering())
    assert_filters(daemon, network)
    assert (
        daemon.post(body=bytes(100_000), source=NEIGHBOUR, namespace=network.client).status == 200
    )


def test_auto_takes_tc_beside_other_programs_and_leaves_them_running(sluice, network, folder):
    source = '__attribute__((section("xdp"))) int other(void *packet) { return 2; }'
    run("clang", "-target", "bpf", "-O2", "-xc", "-c", "-o", folder / "other.o", "-", input=source)
    network.server.ip(f"link set eth0 xdpdrv object {folder}/other.o section xdp")
    rules = """qdisc add dev eth0 clsact
        filter add dev eth0 ingress prio 1 protocol ip u32 match ip dport 9 0xffff classid 1:1
        filter add dev eth0 ingress prio 100 bpf bytecode "1,6 0 0 0"
    """
    network.server.run("tc", "-batch", "-", input=rules)
    others = network.server.run("tc", "filter", "show", "dev", "eth0", "ingress").stdout

    daemon = sluice(kernel=filtering())
    assert interface_of(daemon)["mode"] == "tc"
    assert "another XDP program" in interface_of(daemon)["why"]
    assert_filters(daemon, network)

    daemon.stop()
    assert attached_programs(network) == ["xdp"]
    assert network.server.run("tc", "filter", "show", "dev", "eth0", "ingress").stdout == others


def test_auto_gives_the_kernels_reason_for_tc(sluice, network):
    network.server.ip("link add bridge0 type bridge")
    daemon = sluice(kernel=filtering(interfaces=["bridge0", "eth0"]))
    bridge, veth = kernel_status(daemon)["interfaces"]
    assert (bridge["mode"], bridge["up"], veth["mode"], veth["up"]) == ("tc", False, "xdp", True)
    assert "does not support XDP" in bridge["why"]


def test_a_tun_device_is_filtered_even_when_tcp_lies_in_another_page(sluice, network, stack):
    with network.server.entered():
        tun = stack.enter_context(open("/dev/net/tun", "r+b", buffering=0))
        fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", b"tun0", TUN_WITH_ONLY_A_VIRTIO_HEADER))
    network.server.ip("link set tun0 up")
    daemon = sluice(kernel=filtering(interfaces=["tun0"]))
    assert interface_of(daemon)["mode"] == "tc"
    daemon.ctl("ban", "add", ABUSER)

    # Of a packet that outgrows a page, only as much as the virtio header says is in direct view.
    virtio = struct.pack("=2xH6x", 20)
    for body in (b"", bytes(60_000)):
        for source, port in [(ABUSER, 8080), (ABUSER, 22), (NEIGHBOUR, 8080)]:
            addresses = socket.inet_aton(source) + socket.inet_aton(network.server_ip)
            ip = struct.pack("!BxH4xBB2x", 0x45, 40 + len(body), 64, socket.IPPROTO_TCP)
            tcp = struct.pack("!HH8xBB6x", 50000, port, 0x50, 0x02)
            os.write(tun.fileno(), virtio + ip + addresses + tcp + body)
    status = kernel_status(daemon)
    assert (status["drops"]["banned"], status["passed"]) == (2, 4)


@pytest.mark.parametrize("mode", ["xdp", "tc"])
def test_an_interface_that_comes_back_is_filtered_again(sluice, network, mode):
    daemon = sluice(kernel=filtering(mode=mode))
    network.server.ip("link delete eth0")
    wait_until(lambda: not interface_of(daemon)["attached"], "the loss to be noticed")
    network.plug_in()
    wait_until(lambda: interface_of(daemon)["attached"], "the filter to be back")
    assert_filters(daemon, network)


@pytest.mark.parametrize("before, after", [("xdp", "xdp"), ("tc", "tc"), ("tc", "xdp")])
def test_a_crash_leaves_one_program_and_the_ban_its_time(sluice, network, before, after):
    daemon = sluice(
        kernel=filtering(mode=before), user="nobody", environment={"ASAN_OPTIONS": "detect_leaks=0"}
    )
    daemon.ctl("ban", "add", NEIGHBOUR, "--for", "1h")
    began = time.monotonic()
    daemon.ctl("ban", "add", ABUSER, "--for", "1s")
    daemon.kill()
    daemon.configure(kernel=filtering(mode=after))
    daemon.start()

    assert attached_programs(network) == [after]
    assert is_dropped(daemon, network, NEIGHBOUR)
    assert is_served(daemon, network, ABUSER)
    assert time.monotonic() - began > 0.99
    daemon.stop()
    assert attached_programs(network) == []


@pytest.mark.parametrize("mode", ["xdp", "tc"])
def test_an_upgrade_lets_no_banned_packet_through(sluice, network, mode):
    daemon = sluice(kernel=filtering(mode=mode))
    daemon.ctl("ban", "add", ABUSER)
    assert is_served(daemon, network, NEIGHBOUR)
    upgraded = threading.Event()
    connected = []

    def knock():
        while not upgraded.is_set():
            with start_connecting(daemon, network, ABUSER) as stream:
                upgraded.wait(0.001)
                connected.append(is_connected(stream))

    knocker = threading.Thread(target=knock)
    knocker.start()
    try:
        daemon.take_over()
    finally:
        upgraded.set()
        knocker.join()
    assert connected and not any(connected)
    assert attached_programs(network) == [mode]
    daemon.ctl("ban", "remove", ABUSER)
    assert is_served(daemon, network, ABUSER)


@pytest.mark.parametrize(
    "kernel, wrapper, advice",
    [
        (filtering(interfaces=["eth0", "eht1"], mode="tc"), [], '"eht1": there is no such'),
        (filtering(interfaces=["eth0", "lo"], mode="xdp"), [], 'set kernel.mode to "auto"'),
        (filtering(), ["setpriv", "--bounding-set=-bpf,-sys_admin"], "start as root or with"),
    ],
    ids=["missing interface", "no native XDP", "missing privileges"],
)
def test_a_failure_says_what_to_do_and_leaves_nothing(sluice, network, kernel, wrapper, advice):
    result = sluice(kernel=kernel, wrapper=wrapper, start=False).run()
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert advice in line
    assert attached_programs(network) == []
