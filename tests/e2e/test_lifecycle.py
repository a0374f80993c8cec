"""Starting, stopping, privileges and upgrades."""

import fcntl
import os
import pwd
import re
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import BUILD, Client, Network, Reply, free_address, is_listening, run, wait_until
from harness.filtering import attached_programs, filtering, is_dropped

GET = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
BURST = 1_000_000
LIMIT = {"per": "all", "kind": "bucket", "rate": "1/day", "burst": BURST}
COUNTED = [{"match": "/**", "reply": "bucket", "limits": {"all": LIMIT}}]
# LeakSanitizer cannot inspect a process that has changed its user.
UNPRIVILEGED = {"user": None, "environment": {"ASAN_OPTIONS": "detect_leaks=0"}}
CAP_NET_ADMIN, CAP_BPF = 1 << 12, 1 << 39


def used(daemon, **options):
    return BURST - int(daemon.get(**options).headers["X-RateLimit-Remaining"]) - 1


@contextmanager
def load(address, **options):
    """Yields the statuses that four clients get, two of them on a new connection each time."""
    statuses, done = [], threading.Event()

    def ask(keeps_alive):
        with Client(address, **options) as client:
            while not done.is_set():
                headers = {} if keeps_alive else {"Connection": "close"}
                statuses.append(client.post("/", headers, body="x").status)

    with ThreadPoolExecutor() as pool:
        askers = [pool.submit(ask, number % 2) for number in range(4)]
        try:
            yield statuses
        finally:
            done.set()
        for asker in askers:
            asker.result()


def let_run(statuses):
    goal = len(statuses) + 50
    wait_until(lambda: len(statuses) > goal, "more requests")


def test_command_line_mistakes_exit_2():
    for arguments, cause in [
        ([], "--config FILE is required"),
        (["--config"], "a value must follow --config"),
        (["--confug", "x"], "unknown option --confug"),
        (["site.json"], "unexpected argument site.json"),
    ]:
        result = run(BUILD / "sluiced", *arguments, check=False)
        assert result.returncode == 2 and cause in result.stderr
    assert "--takeover" in run(BUILD / "sluiced", "--help").stdout


def test_command_line_overrides_the_file_and_outlasts_a_reload(sluice, upstream):
    address = free_address()
    overrides = ["--listen", address, "--upstream", upstream.address]
    daemon = sluice(upstream=[free_address()], arguments=overrides)
    daemon.reload()
    with Client(address) as client:
        assert client.get().text == "ok"
    assert not is_listening(daemon.address)


def test_port_or_state_folder_in_use_is_named(sluice):
    first = sluice()
    result = sluice(listen=[first.address], start=False).run()
    assert result.returncode == 1 and f"cannot listen on {first.address}" in result.stderr
    result = first.run("--listen", free_address())
    assert result.returncode == 1 and "another sluiced is using" in result.stderr
    assert first.ctl_json("status") and first.get().status == 200


def test_file_at_a_sockets_path_is_left_alone(sluice, folder):
    (folder / "precious").write_text("data")
    result = sluice(listen=[f"unix:{folder}/precious"], start=False).run()
    assert result.returncode == 1 and (folder / "precious").read_text() == "data"


def test_sigterm_finishes_the_request_in_flight(sluice, upstream):
    daemon = sluice()
    upstream.script(
        Reply(), lambda _: wait_until(lambda: not is_listening(daemon.address)) and Reply()
    )
    idle, busy = daemon.connect(), daemon.connect()
    idle.send(GET)
    idle.read_response()
    busy.send(GET)
    wait_until(lambda: len(upstream.requests) == 2)
    daemon.process.signal(signal.SIGTERM)
    response = busy.read_response()
    assert (response.status, response.headers["Connection"]) == (200, "close")
    assert idle.at_end() and daemon.process.wait() == 0
    assert not Path(daemon.control_path).exists()


def test_sigterm_waits_only_so_long(sluice, upstream):
    upstream.script(lambda request: request.connection.at_end() and None)
    daemon = sluice(http={"shutdown_timeout": "200ms"})
    connection = daemon.connect()
    connection.send(GET)
    wait_until(lambda: upstream.requests)
    daemon.stop()
    assert connection.at_end()


def test_sighup_reloads_and_names_what_needs_a_restart(sluice):
    daemon = sluice()
    daemon.configure(routes=COUNTED, workers=3)
    daemon.process.signal(signal.SIGHUP)
    daemon.wait_for_log("^reloaded .*a restart is needed to change workers")
    assert used(daemon) == 0


def test_systemd_hears_of_each_stage(sluice, folder):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(folder / "notify"))
        systemd.settimeout(20)
        daemon = sluice(environment={"NOTIFY_SOCKET": str(folder / "notify")})
        daemon.reload()
        daemon.stop()
        heard = [systemd.recv(999).decode().split() for _ in range(4)]
    assert [lines[0] for lines in heard] == ["READY=1", "RELOADING=1", "READY=1", "STOPPING=1"]
    assert f"MAINPID={daemon.pid}" in heard[0]


@pytest.mark.threads
def test_reloads_under_load_fail_no_request(sluice):
    daemon = sluice(routes=COUNTED)
    with load(daemon.address) as statuses:
        for number in range(5):
            daemon.reload(routes=[{"match": f"/other/{number}"}, *COUNTED])
            let_run(statuses)
    assert set(statuses) == {200} and used(daemon) == len(statuses)


@pytest.mark.threads
def test_takeovers_under_load_fail_no_request_and_forget_no_count(sluice, store):
    daemon = sluice(routes=COUNTED, monitor=free_address())
    key = daemon.add_key("acme", "pro")
    with load(daemon.address) as statuses:
        for workers in (3, 1):
            let_run(statuses)
            daemon.configure(workers=workers)
            daemon.take_over()
        let_run(statuses)
    assert set(statuses) == {200} and used(daemon) == len(statuses)
    daemon.ctl("key", "revoke", key)
    daemon.restart()
    assert used(daemon) == len(statuses) + 1


def test_old_process_finishes_a_slow_request_after_the_takeover(sluice, upstream):
    daemon = sluice()
    old = daemon.process
    upstream.script(lambda _: old.wait_for_log("has taken over") and Reply(body="late"))
    connection = daemon.connect()
    connection.send(GET)
    wait_until(lambda: upstream.requests)
    daemon.start("--takeover")
    assert connection.read_response().text == "late"
    connection.close()
    assert old.wait() == 0


def test_old_process_with_a_long_stream_blocks_no_restart_and_obeys_sigterm(sluice, upstream):
    upstream.script(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    daemon = sluice(http={"shutdown_timeout": "100ms"})
    old, connection = daemon.process, daemon.connect()
    connection.send(GET)
    connection.read_response_head()
    daemon.start("--takeover")
    daemon.restart()
    upstream.last.connection.send("4\r\nmore\r\n")
    assert connection.read_chunk() == b"more"
    old.signal(signal.SIGTERM)
    assert old.wait() == 0 and daemon.ctl_json("status")["pid"] == daemon.pid


def test_successor_that_fails_leaves_the_old_daemon_whole(sluice):
    daemon = sluice(routes=COUNTED)
    used(daemon)
    result = daemon.run("--takeover", "--listen", "unix:/nonexistent/in.sock")
    assert result.returncode == 1 and "cannot listen" in result.stderr
    daemon.wait_for_log("carrying on")
    daemon.add_key("acme", "pro")
    assert used(daemon) == 1


def test_takeover_with_nothing_to_replace_simply_starts(sluice):
    daemon = sluice(arguments=["--takeover"])
    daemon.kill()
    assert daemon.start().get().status == 200


@pytest.mark.root
def test_sigusr2_upgrades_an_unprivileged_daemon_to_where_its_link_points(sluice, folder):
    link, newer = folder / "sluiced", folder / "newer"
    link.symlink_to(BUILD / "sluiced")
    newer.write_text(f'#!/bin/sh\necho newer runs\nexec {BUILD}/sluiced "$@"\n')
    newer.chmod(0o755)
    by_link = ["sh", "-c", f'exec {link} "$@"']
    daemon = sluice(routes=COUNTED, wrapper=by_link, **UNPRIVILEGED)
    used(daemon)
    link.unlink()
    link.symlink_to(newer)
    daemon.process.signal(signal.SIGUSR2)
    assert daemon.process.wait() == 0
    successor = daemon.ctl_json("status")["pid"]
    try:
        assert successor != daemon.pid and used(daemon) == 1 and "newer runs" in daemon.log
    finally:
        os.kill(successor, signal.SIGTERM)
    wait_until(lambda: not is_listening(daemon.address))


@pytest.mark.parametrize("mode", ["xdp", "tc"])
def test_takeover_leaves_no_gap_in_the_kernel_filter(sluice, network, mode):
    daemon = sluice(kernel={"interfaces": [Network.interface], "mode": mode}, **UNPRIVILEGED)
    banned, honest = Network.client_ips[:2]
    daemon.ctl("ban", "add", banned)
    got_through, done = [], threading.Event()

    def knock():
        while not done.is_set():
            with network.client.entered(), socket.socket() as probe:
                probe.bind((banned, 0))
                probe.settimeout(0.002)
                got_through.append(probe.connect_ex((Network.server_ip, 8080)) == 0)

    knocker = threading.Thread(target=knock)
    knocker.start()
    try:
        with load(daemon.address, source=honest, namespace=network.client) as statuses:
            let_run(statuses)
            daemon.take_over()
            let_run(statuses)
    finally:
        done.set()
        knocker.join()
    assert set(statuses) == {200} and set(got_through) == {False}
    daemon.stop()
    assert daemon.namespace.run("tc", "filter", "show", "dev", "eth0", "ingress").stdout == ""
    assert "xdp" not in daemon.namespace.ip("link show eth0")


@contextmanager
def stuck_at_its_first_log_line(command):
    """Runs it with a full pipe for stderr, and then kills it."""
    ends = os.pipe()
    os.write(ends[1], bytes(fcntl.fcntl(ends[1], fcntl.F_GETPIPE_SZ)))
    with subprocess.Popen(map(str, command), stderr=ends[1]) as process:
        try:
            yield
        finally:
            process.kill()
            os.close(ends[0]), os.close(ends[1])


@pytest.mark.parametrize("mode", ["xdp", "tc"])
def test_successor_that_dies_after_attaching_costs_nothing(sluice, network, mode):
    daemon = sluice(kernel=filtering(mode=mode), http={"max_connections": 100}, **UNPRIVILEGED)
    banned, honest = Network.client_ips[:2]

    def program():
        shown = network.server.run("sh", "-c", "ip link show eth0; tc filter show dev eth0 ingress")
        return re.search(r"\bid (\d+)", shown.stdout)[1]

    ours = program()
    daemon.configure(workers=8)
    with load(daemon.address, source=honest, namespace=network.client) as statuses:
        with stuck_at_its_first_log_line(daemon.command("--takeover")):
            wait_until(lambda: program() != ours, "the successor to attach")
            let_run(statuses)
        wait_until(lambda: program() == ours, "the old program to return")
    daemon.ctl("ban", "add", banned)
    assert set(statuses) == {200} and is_dropped(daemon, network, banned)
    assert attached_programs(network) == [mode]


def thread_fields(pid, name):
    statuses = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status"))
    return {word for text in statuses for word in re.search(f"{name}:(.*)", text)[1].split()}


@pytest.mark.root
def test_every_thread_runs_as_an_ordinary_user_and_still_reloads_roots_files(sluice, authority):
    pair = authority.issue()
    daemon = sluice(listen=[{"address": free_address(), "tls": [pair.config]}], **UNPRIVILEGED)
    daemon.folder.chmod(0o700)
    pair.key.chmod(0o600)
    daemon.add_key("acme", "pro")
    (user,) = thread_fields(daemon.pid, "Uid")
    assert pwd.getpwuid(int(user)).pw_name in ("sluice", "nobody")
    assert "0" not in thread_fields(daemon.pid, "Gid") | thread_fields(daemon.pid, "Groups")
    assert thread_fields(daemon.pid, "CapPrm") == {"0" * 16}
    assert thread_fields(daemon.pid, "NoNewPrivs") == {"1"}
    daemon.reload(routes=COUNTED)
    assert used(daemon, tls=authority.client_context()) == 0
    daemon.restart()
    assert used(daemon, tls=authority.client_context()) == 1


def test_kernel_filter_keeps_only_the_capabilities_that_it_needs(sluice, network):
    daemon = sluice(kernel={"interfaces": [Network.interface]}, **UNPRIVILEGED)
    (mask,) = thread_fields(daemon.pid, "CapPrm")
    assert int(mask, 16) & ~(CAP_NET_ADMIN | CAP_BPF) == 0
    daemon.ctl("ban", "add", Network.client_ips[0])
    with pytest.raises(TimeoutError):
        daemon.connect(Network.client_ips[0], namespace=network.client, timeout=0.3)


@pytest.mark.root
def test_unknown_user_is_named(sluice):
    result = sluice(user="no-such-user", start=False).run("--check")
    assert result.returncode == 1 and 'no user "no-such-user"' in result.stderr
