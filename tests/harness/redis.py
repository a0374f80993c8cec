"""A Redis server or Sentinel of our own. $SLUICE_REDIS_SERVER names another, such as Valkey."""

import os
import signal
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self

from harness.client import connect, is_listening
from harness.network import Namespace
from harness.places import free_port, join_address, scratch_folder
from harness.process import Process, Word
from harness.wire import Connection


class RedisError(Exception):
    """An error reply."""


def _encode(command: Sequence[Word]) -> bytes:
    words = [str(word).encode(errors="surrogateescape") for word in command]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


def _read_reply(connection: Connection) -> Any:
    line = connection.read_line()
    kind, rest = line[0], line[1:]
    if kind == "-":
        raise RedisError(rest)
    if kind == "+":
        return rest
    number = int(rest)
    if kind == ":":
        return number
    if number < 0:
        return None
    if kind == "*":
        return [_read_reply(connection) for _ in range(number)]
    return connection.read(number + 2)[:-2].decode(errors="surrogateescape")


class Redis:
    """Starts at once. `settings` are lines of redis.conf, and `wrapper` precedes the command."""

    def __init__(
        self,
        *settings: str,
        host: str = "127.0.0.1",
        password: str | None = None,
        sentinel: bool = False,
        namespace: Namespace | None = None,
        wrapper: Sequence[Word] = (),
    ) -> None:
        self.host = host
        self.port = free_port()
        self.address = join_address(host, self.port)
        self.url = f"redis://:{password}@{self.address}" if password else f"redis://{self.address}"
        self._password = password
        self._namespace = namespace
        with ExitStack() as stack:
            self.folder = stack.enter_context(scratch_folder())
            lines = [f"bind {host}", f"port {self.port}", f"dir {self.folder}", "protected-mode no"]
            lines += [] if sentinel else ['save ""']
            lines += [f"requirepass {password}"] if password else []
            path = self.folder / "redis.conf"
            path.write_text("\n".join([*lines, *settings, ""]))
            program = os.environ.get("SLUICE_REDIS_SERVER", "redis-server")
            command = [*wrapper, program, path, *(["--sentinel"] if sentinel else [])]
            self._command = namespace.command(*command) if namespace else command
            self.start()
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._stack.close()

    def start(self) -> None:
        """After kill(), brings it back on the same port, empty unless it was told to save."""
        self.process = Process(self._command, self.folder / "redis.log")
        self.process.wait_until(lambda: is_listening(self.address, self._namespace), "Redis")

    def kill(self) -> None:
        self.process.kill()

    def pause(self) -> None:
        self.process.signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.signal(signal.SIGCONT)

    def call(self, *command: Word) -> Any:
        """One command, on a new connection. Strings come back as str."""
        with connect(self.address, namespace=self._namespace) as connection:
            if self._password:
                connection.send(_encode(["AUTH", self._password]))
                _read_reply(connection)
            connection.send(_encode(command))
            return _read_reply(connection)
