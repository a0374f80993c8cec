"""Clients with real connections. Each function makes one attempt, and returns its outcome."""

import select
import socket
import struct
import time
from contextlib import ExitStack, suppress

from harness import Client
from harness.places import join_address
from soak.scenario import WITNESSES, Caller, listener_for

# Far longer than a busy host stalls a guest.
PATIENCE_S = 20

# Between an answer and the next request, so that no stall makes a caller faster afterwards.
PAUSE_S = 0.1

# How long the ban for hammering may take to reach the kernel.
HAMMER_PATIENCE_S = 8
VOLLEY = 60 * b"GET /hammer HTTP/1.1\r\nHost: localhost\r\n\r\n"


def client_at(source: str) -> Client:
    return Client(join_address(*listener_for(source)), source, timeout=PATIENCE_S)


def ask(caller: Caller, client: Client) -> str:
    status = client.get(f"/{caller.name}", key=caller.key).status
    if not caller.keeps_alive:
        client.close()
    return str(status)


def visit(source: str) -> str:
    with client_at(source) as client:
        return str(client.get("/visitor").status)


def _dial(source: str) -> socket.socket:
    stream = socket.socket(socket.AF_INET6 if ":" in source else socket.AF_INET)
    # A reset leaves no socket behind to retransmit into a ban.
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    stream.bind((source, 0))
    stream.setblocking(False)
    stream.connect_ex(listener_for(source))
    return stream


def _is_answered(stream: socket.socket, within_s: float) -> bool:
    return bool(select.select([], [stream], [], within_s)[1])


def is_dropped(source: str) -> bool:
    """Whether a SYN gets no answer, though a witness's that follows it down the link does."""
    with _dial(source) as suspect:
        with _dial(WITNESSES[suspect.getsockname()[1] // 2 % len(WITNESSES)]) as witness:
            if not _is_answered(witness, PATIENCE_S):
                raise TimeoutError
        return not _is_answered(suspect, 0.02)


def knock(source: str) -> str:
    return "dropped" if is_dropped(source) else "passed"


def hammer(source: str) -> str:
    """Ignores refusals until the kernel drops it."""
    deadline = time.monotonic() + HAMMER_PATIENCE_S
    with ExitStack() as streams:
        while time.monotonic() < deadline:
            stream = streams.enter_context(_dial(source))
            with suppress(ConnectionError):
                if _is_answered(stream, 1):
                    stream.send(VOLLEY)
            time.sleep(0.3)
            if is_dropped(source):
                return "dropped"
    return "passed"
