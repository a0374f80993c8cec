#!/usr/bin/python3
"""A small URL shortener to stand behind Sluice. It has no keys, plans or limits of its own.

    POST /v1/links        {"url": "https://…", "life_seconds": 600}
    GET  /v1/links/CODE   describes a link
    GET  /CODE            redirects

Sluice says who is calling, and how long their plan lets a link live, in headers that a client
cannot forge. That holds only while nothing but Sluice can reach this server.
"""

import argparse
import json
import re
import secrets
import threading
import time
from dataclasses import asdict, dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LINKS_MAX = 100_000
BODY_MAX_BYTES = 8192
DEFAULT_LIFE_SECONDS = 3600
WEB_URL = re.compile(r"https?://[!-~]+", re.IGNORECASE | re.ASCII)


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Link:
    code: str
    url: str
    plan: str | None
    life_seconds: int
    expires_at: float


class Links:
    def __init__(self) -> None:
        self._by_code: dict[str, Link] = {}
        self._lock = threading.Lock()

    def add(self, link: Link) -> None:
        with self._lock:
            if len(self._by_code) >= LINKS_MAX:
                now = time.time()
                self._by_code = {c: it for c, it in self._by_code.items() if it.expires_at > now}
            if len(self._by_code) >= LINKS_MAX:
                raise Refusal(HTTPStatus.INSUFFICIENT_STORAGE, "this example is full")
            self._by_code[link.code] = link

    def find(self, code: str) -> Link:
        link = self._by_code.get(code)
        if not link or link.expires_at <= time.time():
            raise Refusal(HTTPStatus.NOT_FOUND, "there is no such link, or it has expired")
        return link


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    links = Links()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        try:
            link = self.links.find(path.removeprefix("/v1/links").removeprefix("/"))
        except Refusal as refusal:
            return self.refuse(refusal)
        if path.startswith("/v1/"):
            self.reply(HTTPStatus.OK, self.describe(link))
        else:
            self.reply(HTTPStatus.FOUND, {"url": link.url}, Location=link.url)

    do_HEAD = do_GET

    def do_POST(self) -> None:
        try:
            link = self.read_link()
            self.links.add(link)
        except Refusal as refusal:
            return self.refuse(refusal)
        self.reply(HTTPStatus.CREATED, self.describe(link))

    def read_link(self) -> Link:
        if self.path.partition("?")[0] != "/v1/links":
            raise Refusal(HTTPStatus.NOT_FOUND, "links are made at /v1/links")
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > BODY_MAX_BYTES:
            raise Refusal(HTTPStatus.BAD_REQUEST, f"send a body of at most {BODY_MAX_BYTES} bytes")
        longest = int(self.headers.get("Max-Link-Life-Api", DEFAULT_LIFE_SECONDS))
        try:
            wish = json.loads(self.rfile.read(int(length)))
            url, life = wish["url"], wish.get("life_seconds", longest)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise Refusal(HTTPStatus.BAD_REQUEST, 'send {"url": "https://example.com/"}') from None
        if not isinstance(url, str) or not WEB_URL.fullmatch(url):
            raise Refusal(HTTPStatus.BAD_REQUEST, "url must be an http or https URL, in ASCII")
        if type(life) is not int or life < 1:
            raise Refusal(HTTPStatus.BAD_REQUEST, "life_seconds must be a whole number above 0")
        life = min(life, longest)
        plan = self.headers.get("Sluice-Plan")
        return Link(secrets.token_urlsafe(6), url, plan, life, time.time() + life)

    def describe(self, link: Link) -> dict[str, object]:
        origin = f"{self.headers.get('X-Forwarded-Proto', 'http')}://{self.headers['Host']}"
        fields = asdict(link) | {"expires_at": int(link.expires_at)}
        return {"short_url": f"{origin}/{link.code}"} | fields

    def refuse(self, refusal: Refusal) -> None:
        # The request's body may be unread, so the connection cannot be used again.
        self.reply(refusal.status, {"error": {"message": str(refusal)}}, Connection="close")

    def reply(self, status: HTTPStatus, content: object, **headers: str) -> None:
        body = json.dumps(content).encode() + b"\n"
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 1024


def main() -> None:
    parser = argparse.ArgumentParser(description="A small URL shortener, on 127.0.0.1.")
    parser.add_argument("port", type=int, nargs="?", default=3000)
    Server(("127.0.0.1", parser.parse_args().port), Handler).serve_forever()


if __name__ == "__main__":
    main()
