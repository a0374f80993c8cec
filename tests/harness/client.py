"""Clients that can choose their source address. Any of 127.0.0.0/8 works on loopback."""

import socket
import ssl
from contextlib import ExitStack
from typing import Any, Self

from harness.network import Namespace, inside
from harness.places import split_address
from harness.polling import PATIENCE_S
from harness.wire import Connection, Headers, HeaderSource, Response


def connect(
    address: str,
    source: str | None = None,
    *,
    namespace: Namespace | None = None,
    tls: ssl.SSLContext | None = None,
    server_name: str = "localhost",
    timeout: float = PATIENCE_S,
) -> Connection:
    """A raw connection. A dropped one raises TimeoutError."""
    with inside(namespace), ExitStack() as on_failure:
        if address.startswith("unix:"):
            stream = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            stream.connect(address.removeprefix("unix:"))
            stream.settimeout(timeout)
        else:
            origin = (source, 0) if source else None
            stream = socket.create_connection(split_address(address), timeout, origin)
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        on_failure.pop_all()
    return Connection(tls.wrap_socket(stream, server_hostname=server_name) if tls else stream)


def is_listening(address: str, namespace: Namespace | None = None) -> bool:
    try:
        connect(address, namespace=namespace).close()
    except (ConnectionError, FileNotFoundError):
        return False
    return True


class Client:
    """Sends targets exactly as given, on a connection that it keeps. It never retries."""

    def __init__(self, address: str, source: str | None = None, **options: Any) -> None:
        """The options are those of connect()."""
        self.address = address
        self._source = source
        self._options = options
        self._connection: Connection | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The next request opens a new connection."""
        if self._connection:
            self._connection.close()
        self._connection = None

    def request(
        self,
        method: str,
        target: str,
        headers: HeaderSource = (),
        body: bytes | str = b"",
        key: str | None = None,
    ) -> Response:
        """`key` is sent as a bearer token."""
        content = body.encode() if isinstance(body, str) else body
        fields = Headers(headers)
        fields.setdefault("Host", "localhost")
        if key is not None:
            fields.setdefault("Authorization", f"Bearer {key}")
        if (content or method in ("POST", "PUT", "PATCH")) and "Transfer-Encoding" not in fields:
            fields.setdefault("Content-Length", str(len(content)))

        self._connection = self._connection or connect(self.address, self._source, **self._options)
        try:
            self._connection.send(fields.encode(f"{method} {target} HTTP/1.1") + content)
            while (response := self._connection.read_response(method)).status in (100, 102, 103):
                pass
        except (OSError, EOFError):
            self.close()
            raise
        if response.headers.get("Connection") == "close":
            self.close()
        return response

    def get(self, target: str = "/", headers: HeaderSource = (), **options: Any) -> Response:
        return self.request("GET", target, headers, **options)

    def post(self, target: str = "/", headers: HeaderSource = (), **options: Any) -> Response:
        return self.request("POST", target, headers, **options)
