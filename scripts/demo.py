"""What `make run` starts: Sluice, with examples/tiers.json, in front of the example shortener.

As root, both run on a test host of their own, so that XDP is attached to no real interface, and
a port of this machine's loopback is relayed there.
"""

import argparse
import errno
import os
import signal
import socket
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from harness import BUILD, ROOT, Config, Daemon, Namespace, Network, Process, example
from harness import free_port, is_listening, scratch_folder
from harness.network import inside

DEFAULT_PORT = 8080
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Keeps Ctrl-C from the servers, so that this script can stop them in order.
DETACHED = ["setsid", "setpriv", "--pdeathsig", "TERM"]

HTTP_TOUR = """
Sluice is at {url}, in front of an example shortener. In another terminal:

A guest may make four links. The fifth gets 429, with Retry-After: 15
  for i in 1 2 3 4 5; do curl -si {url}/v1/links --json {link}; done

A key on the free plan has a bucket of its own, and its links live longer
  curl -si {url}/v1/links -H 'X-API-Key: {free_key}' --json {link}

A key on the pro plan may make a hundred at once
  curl -si {url}/v1/links -H 'X-API-Key: {pro_key}' --json {link}

See what Sluice has done (try `top` or `--help` as well)
  {sluicectl} status
"""

KERNEL_TOUR = """
XDP guards {guarded}, across a veth pair between two network namespaces.

A client that hammers through its 429s is banned, and then dropped in the kernel
  {client} wrk -d 2s -s {script} {guarded}/v1/links

It now gets no answer at all
  {client} curl -sS --max-time 2 {guarded}/v1/links --json {link}

Its neighbour is still served
  {client} curl -si --interface {neighbour} {guarded}/v1/links --json {link}

Ask why
  {sluicectl} explain --address {abuser} POST /v1/links
"""

WITHOUT_ROOT = """
This is the HTTP layer alone. To see XDP drop an abuser as well, use `sudo make run`.
"""


def claim_port(wanted: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", wanted or DEFAULT_PORT))
    except OSError as error:
        if wanted or error.errno != errno.EADDRINUSE:
            sys.exit(f"cannot listen on port {wanted or DEFAULT_PORT}: {os.strerror(error.errno)}")
        return socket.create_server(("127.0.0.1", free_port()))


def relay(listener: socket.socket, host: Namespace) -> None:
    """Passes each connection on to the same address on `host`."""

    def copy(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    with host.entered():
        while True:
            with suppress(ConnectionError):
                ends = [listener.accept()[0], socket.create_connection(listener.getsockname())]
                for direction in (ends, ends[::-1]):
                    threading.Thread(target=copy, args=direction, daemon=True).start()


def start_shortener(stack: ExitStack, host: Namespace | None) -> str:
    port = free_port()
    address = f"127.0.0.1:{port}"
    command = [*DETACHED, sys.executable, str(ROOT / "examples/shortener.py"), str(port)]
    log_path = stack.enter_context(scratch_folder()) / "shortener.log"
    with inside(host):
        process = stack.enter_context(Process(command, log_path))
    process.wait_until(lambda: is_listening(address, host), "the shortener")
    return address


def start(stack: ExitStack, wanted_port: int | None) -> tuple[Daemon, Network | None]:
    listener = claim_port(wanted_port)
    port = listener.getsockname()[1]
    network = stack.enter_context(Network()) if os.geteuid() == 0 else None
    host = network.server if network else None
    config: Config = example("tiers") | {
        "listen": [f"127.0.0.1:{port}"],
        "upstream": [start_shortener(stack, host)],
        "user": None,
    }
    if network:
        config["listen"].append(f"{network.server_ip}:{port}")
        config["kernel"] = {"interfaces": [network.interface]}
        threading.Thread(target=relay, args=(listener, host), daemon=True).start()
    else:
        listener.close()
    return stack.enter_context(Daemon(config, namespace=host, wrapper=DETACHED)).start(), network


def tour(daemon: Daemon, network: Network | None) -> str:
    sudo = "sudo " if network and "SUDO_USER" in os.environ else ""
    words = {
        "url": daemon.url,
        "link": """'{"url":"https://example.com/"}'""",
        "sluicectl": f"{sudo}{os.path.relpath(BUILD)}/sluicectl --socket {daemon.control_path}",
        "free_key": daemon.add_key("demo-free", "free"),
        "pro_key": daemon.add_key("demo-pro", "pro"),
    }
    if not network:
        return HTTP_TOUR.format(**words) + WITHOUT_ROOT
    script = Path(daemon.folder, "post.lua")
    script.write_text('wrk.method = "POST"\nwrk.body = [[{"url":"https://example.com/"}]]\n')
    return (HTTP_TOUR + KERNEL_TOUR).format(
        **words,
        guarded=f"http://{daemon.addresses[1]}",
        client=f"{sudo}ip netns exec {network.client.name}",
        script=script,
        abuser=network.client_ips[0],
        neighbour=network.client_ips[1],
    )


def follow_log(daemon: Daemon, stopping: threading.Event) -> None:
    with daemon.process.log_path.open(errors="replace") as log:
        while daemon.process.running and not stopping.is_set():
            print(log.read(), end="", flush=True)
            time.sleep(0.1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make run", description=__doc__)
    parser.add_argument("port", type=int, nargs="?", help=f"default: {DEFAULT_PORT}, if it is free")
    port = parser.parse_args().port
    if port is not None and not 0 < port < 65536:
        parser.error(f"{port} is not a port; give one from 1 to 65535")
    stopping = threading.Event()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: stopping.set())
    try:
        with ExitStack() as stack:
            daemon, network = start(stack, port)
            print(tour(daemon, network))
            print("Ctrl-C stops it and removes everything. Its log follows.\n", flush=True)
            follow_log(daemon, stopping)
    except AssertionError as failure:
        sys.exit(str(failure))
    print("\nStopped.")


if __name__ == "__main__":
    main()
