"""HTTP/1.1 messages on a socket, read strictly and kept as they were sent."""

import json
import socket
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

HeaderSource = Mapping[str, str] | Iterable[tuple[str, str]]


class Headers:
    """Fields in their order. Names match in any case, and reading a repeated one is an error."""

    def __init__(self, fields: HeaderSource = ()) -> None:
        self.fields = list(fields.items() if isinstance(fields, Mapping) else fields)

    def get_all(self, name: str) -> list[str]:
        return [value for key, value in self.fields if key.lower() == name.lower()]

    def get(self, name: str) -> str | None:
        return self[name] if name in self else None

    def names(self) -> list[str]:
        return [name.lower() for name, _ in self.fields]

    def __getitem__(self, name: str) -> str:
        values = self.get_all(name)
        assert len(values) == 1, f"{name} stands {len(values)} times in {self.fields}"
        return values[0]

    def __contains__(self, name: str) -> bool:
        return name.lower() in self.names()

    def __repr__(self) -> str:
        return repr(self.fields)

    def setdefault(self, name: str, value: str) -> None:
        if name not in self:
            self.fields.append((name, value))

    def encode(self, first_line: str) -> bytes:
        lines = [first_line, *(f"{name}: {value}" for name, value in self.fields), "", ""]
        return "\r\n".join(lines).encode(errors="surrogateescape")


@dataclass(kw_only=True)
class Message:
    version: str
    headers: Headers
    body: bytes = b""
    trailers: Headers = field(default_factory=Headers)

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(kw_only=True)
class Request(Message):
    method: str
    target: str
    connection: "Connection" = field(repr=False)


@dataclass(kw_only=True)
class Response(Message):
    status: int
    reason: str


class Connection:
    """A raw socket, and readers for what HTTP sends on it. An early end raises EOFError."""

    def __init__(self, stream: socket.socket) -> None:
        self.socket = stream
        self._reader = stream.makefile("rb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._reader.close()
        self.socket.close()

    def send(self, data: bytes | str) -> None:
        self.socket.sendall(data.encode() if isinstance(data, str) else data)

    def read(self, count: int) -> bytes:
        data = self._reader.read(count)
        if len(data) < count:
            raise EOFError(f"closed after {len(data)} of {count} bytes")
        return data

    def read_line(self) -> str:
        line = self._reader.readline()
        if not line.endswith(b"\n"):
            raise EOFError(f"closed after {line!r}")
        assert line.endswith(b"\r\n"), f"a bare line feed ends {line!r}"
        return line[:-2].decode(errors="surrogateescape")

    def read_to_end(self) -> bytes:
        return self._reader.read()

    def at_end(self) -> bool:
        """Waits until the peer sends something, or closes or resets the connection."""
        try:
            return not self._reader.peek(1)
        except ConnectionResetError:
            return True

    def read_headers(self) -> Headers:
        fields = (line.split(":", 1) for line in iter(self.read_line, ""))
        return Headers((name, value.strip(" \t")) for name, value in fields)

    def read_chunk(self) -> bytes:
        """The last chunk is empty, and read_headers() then gives the trailers."""
        data = self.read(int(self.read_line().partition(";")[0], 16))
        assert not data or self.read_line() == "", "a chunk is longer than it said"
        return data

    def read_body(self, message: Message) -> None:
        if "Transfer-Encoding" in message.headers:
            message.body = b"".join(iter(self.read_chunk, b""))
            message.trailers = self.read_headers()
        elif "Content-Length" in message.headers:
            message.body = self.read(int(message.headers["Content-Length"]))
        elif isinstance(message, Response):
            message.body = self.read_to_end()

    def read_request_head(self) -> Request:
        method, target, version = self.read_line().split(" ")
        headers = self.read_headers()
        return Request(
            method=method, target=target, version=version, headers=headers, connection=self
        )

    def read_response_head(self) -> Response:
        version, status, reason = self.read_line().split(" ", 2)
        headers = self.read_headers()
        return Response(status=int(status), reason=reason, version=version, headers=headers)

    def read_response(self, method: str = "GET") -> Response:
        """Reads one response, which may be an interim one."""
        response = self.read_response_head()
        if method != "HEAD" and response.status >= 200 and response.status not in (204, 304):
            self.read_body(response)
        return response
