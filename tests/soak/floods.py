"""Packets without connections. They never leave the soak's namespace and its guest."""

import itertools
import random
import socket
import struct
import time
from contextlib import suppress

from soak.journal import Attempt
from soak.machine import FRONT_IP
from soak.scenario import DIALLER, PORT

SYN, ACK = 0x02, 0x10


def _packet(source: bytes, port: int, sequence: int, flags: int) -> bytes:
    addresses = source + socket.inet_aton(FRONT_IP)
    tcp = struct.pack("!HHI4xBBH", port, PORT, sequence, 0x50, flags, 65535)
    total = socket.IPPROTO_TCP + 20 + sum(struct.unpack("!12H", addresses + tcp))
    # The sending kernel fills in the IP header's length and checksum.
    ip = struct.pack("!B7xBB2x", 0x45, 64, socket.IPPROTO_TCP) + addresses
    return ip + tcp + struct.pack("!H2x", -total % 0xFFFF)


def _send(raw: socket.socket, packet: bytes) -> None:
    with suppress(BlockingIOError):  # the link is down
        raw.sendto(packet, socket.MSG_DONTWAIT, (FRONT_IP, 0))


class Forger:
    """Sends SYNs and ACKs from all over 10.0.0.0/8, and SYNs from one /24 of it."""

    def __init__(self, seed: int) -> None:
        self.raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)
        self.sent = 0
        self._random = random.Random(seed)

    def send_wave(self) -> None:
        for network, flags in 8 * [(b"\x0a", SYN), (b"\x0a", ACK), (b"\x0a\0\0", SYN)]:
            source = network + self._random.randbytes(4 - len(network))
            port = self._random.randrange(1024, 65536)
            _send(self.raw, _packet(source, port, self._random.getrandbits(32), flags))
            self.sent += 1


class Dialler:
    """Sends numbered SYNs from one address, and learns from the SYN-ACKs which ones passed."""

    def __init__(self) -> None:
        self.raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
        self.raw.setsockopt(socket.IPPROTO_IP, socket.IP_HDRINCL, 1)
        self.raw.bind((DIALLER, 0))
        self.attempts: list[Attempt] = []
        self._ports = itertools.cycle(range(1024, 65536))

    def send_wave(self) -> None:
        with suppress(BlockingIOError):
            while True:
                self._hear(self.raw.recv(128, socket.MSG_DONTWAIT))
        for _ in range(9):
            packet = _packet(socket.inet_aton(DIALLER), next(self._ports), len(self.attempts), SYN)
            self.attempts.append(Attempt(time.monotonic(), time.monotonic(), "dropped"))
            _send(self.raw, packet)

    def _hear(self, packet: bytes) -> None:
        acknowledged, flags = struct.unpack_from("!IxB", packet, 28)
        number = acknowledged - 1
        if flags == SYN | ACK and number < len(self.attempts):
            if self.attempts[number].outcome == "dropped":
                began = self.attempts[number].began
                self.attempts[number] = Attempt(began, time.monotonic(), "passed")
