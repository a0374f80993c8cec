"""What the tests of sluicectl's commands share: a small policy, and calls that show its effect."""

import hashlib
import shlex
from collections.abc import Mapping

from harness.daemon import Daemon
from harness.process import Word

CLIENT = "203.0.113.9"
HOURLY = {"per": "address", "kind": "rolling", "rate": "2/h"}
CREATE = {"match": ["/api/create", "/api/new"], "limits": {"create": HOURLY}}
BEHIND_PROXY = {"trusted_proxies": ["127.0.0.1"], "routes": [CREATE]}


def hashed(key: str) -> str:
    return "sha256:" + hashlib.sha256(key.encode()).hexdigest()


def create(daemon: Daemon, times: int = 1, client: str = CLIENT) -> list[int]:
    headers = {"X-Forwarded-For": client}
    return [daemon.post("/api/create", headers).status for _ in range(times)]


def make_links(daemon: Daemon, key: str, times: int = 1) -> list[int]:
    return [daemon.post("/v1/links", key=key).status for _ in range(times)]


def burst_of(daemon: Daemon, key: str) -> int:
    return int(daemon.get("/v1/me", key=key).headers["X-RateLimit-Limit"])


def failure(daemon: Daemon, *words: Word) -> str:
    result = daemon.try_ctl(*words)
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    return result.stderr


def follow(daemon: Daemon, remedy: Mapping[str, str]) -> None:
    program, *words = shlex.split(remedy["command"])
    assert program == "sluicectl"
    daemon.ctl(*words)
