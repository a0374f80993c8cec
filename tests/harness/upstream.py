"""A server to stand behind the daemon. It records requests and answers as a test scripts it."""

import http.client
import socket
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness.network import Namespace, inside
from harness.places import free_address, split_address
from harness.wire import Connection, Headers, HeaderSource, Request


@dataclass
class Reply:
    status: int = 200
    body: bytes | str = b"ok"
    headers: HeaderSource = ()

    def encode(self, method: str = "GET") -> bytes:
        body = self.body.encode() if isinstance(self.body, str) else self.body
        headers = Headers(self.headers)
        bodiless = self.status in (204, 304)
        if not bodiless and "Transfer-Encoding" not in headers:
            headers.setdefault("Content-Length", str(len(body)))
        reason = http.client.responses.get(self.status, "Unknown")
        head = headers.encode(f"HTTP/1.1 {self.status} {reason}")
        return head if bodiless or method == "HEAD" else head + body


# Bytes are sent as they are, and None closes the connection. A function runs on the connection's
# own thread, and may read and write `request.connection` before it returns one of the others.
Outcome = Reply | bytes | None
Answer = Outcome | Callable[[Request], Outcome]


class Upstream:
    """Answers from `script()`, else by path from `on()`, else with `default`."""

    def __init__(self, address: str | None = None, namespace: Namespace | None = None) -> None:
        self.address = address or free_address()
        self.requests: list[Request] = []
        self.connections: list[Connection] = []  # all that were ever accepted
        self.default: Answer = Reply()
        self.reads_bodies = True  # if not, an answer calls request.connection.read_body(request)
        self._namespace = namespace
        self._script: deque[Answer] = deque()
        self._paths: dict[str, Answer] = {}
        self._lock = threading.Lock()
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def script(self, *answers: Answer) -> None:
        """Each answer is used once, in order."""
        self._script.extend(answers)

    def on(self, path: str, answer: Answer) -> None:
        self._paths[path] = answer

    @property
    def last(self) -> Request:
        return self.requests[-1]

    def start(self) -> None:
        with inside(self._namespace):
            if self.address.startswith("unix:"):
                path = Path(self.address.removeprefix("unix:"))
                path.unlink(missing_ok=True)
                self._listener = socket.socket(socket.AF_UNIX)
                self._listener.bind(str(path))
            else:
                family = socket.AF_INET6 if "[" in self.address else socket.AF_INET
                self._listener = socket.create_server(split_address(self.address), family=family)
                self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._listener.listen(1024)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def stop(self) -> None:
        """Refuses connections until start() is called."""
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        self.close_connections()

    def close_connections(self) -> None:
        for connection in self.connections:
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                connection = Connection(self._listener.accept()[0])
                self.connections.append(connection)
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: Connection) -> None:
        with connection, suppress(OSError, EOFError):
            while (outcome := self._answer(request := self._receive(connection))) is not None:
                data = outcome.encode(request.method) if isinstance(outcome, Reply) else outcome
                connection.send(data)
                if request.headers.get("Connection") == "close":
                    return

    def _receive(self, connection: Connection) -> Request:
        request = connection.read_request_head()
        if self.reads_bodies:
            if "Expect" in request.headers:
                connection.send("HTTP/1.1 100 Continue\r\n\r\n")
            connection.read_body(request)
        return request

    def _answer(self, request: Request) -> Outcome:
        with self._lock:
            self.requests.append(request)
            answer = self._paths.get(request.target.partition("?")[0], self.default)
            if self._script:
                answer = self._script.popleft()
        return answer(request) if callable(answer) else answer
