"""Fixtures for the end-to-end tests."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from harness import Authority, Config, Daemon, Network, Redis, Upstream, example, scratch_folder


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    for item in items:
        needs_root = item.get_closest_marker("root") or "network" in item.fixturenames
        if needs_root and os.geteuid() != 0:
            item.add_marker(pytest.mark.skip(reason="needs root, for namespaces and BPF"))


def pytest_sessionfinish(session: pytest.Session) -> None:
    reporter: Any = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") == "true" and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\na test was skipped, which CI does not allow")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def stack() -> Iterator[ExitStack]:
    """Closes what a test enters into it."""
    with ExitStack() as resources:
        yield resources


@pytest.fixture
def folder(stack: ExitStack) -> Path:
    """Like tmp_path, but short enough for Unix sockets, and open to other users."""
    return stack.enter_context(scratch_folder())


@pytest.fixture
def network(stack: ExitStack) -> Network:
    """With this, the upstream, Redis and the daemons are all on `network.server`."""
    return stack.enter_context(Network())


def _server_host(request: pytest.FixtureRequest) -> Any:
    return request.getfixturevalue("network").server if "network" in request.fixturenames else None


@pytest.fixture
def upstream(request: pytest.FixtureRequest, stack: ExitStack) -> Upstream:
    return stack.enter_context(Upstream(namespace=_server_host(request)))


@pytest.fixture
def redis(request: pytest.FixtureRequest, stack: ExitStack) -> Redis:
    return stack.enter_context(Redis(namespace=_server_host(request)))


@pytest.fixture(params=["embedded", "redis"])
def store(request: pytest.FixtureRequest) -> str:
    """Runs a test twice, with `sluice` on each store."""
    return str(request.param)


@pytest.fixture(scope="session")
def authority() -> Iterator[Authority]:
    with scratch_folder() as path:
        yield Authority(path)


@pytest.fixture
def sluice(
    request: pytest.FixtureRequest, stack: ExitStack, upstream: Upstream
) -> Iterator[Callable[..., Daemon]]:
    """Starts daemons in front of `upstream`: sluice("tiers", shadow=True), sluice(routes=[…]).

    The first argument is an example's name or a configuration. Keywords are further fields, apart
    from `start` and the options of Daemon.
    """
    daemons: list[Daemon] = []
    defaults: Config = {"upstream": [upstream.address]}
    if "network" in request.fixturenames:
        defaults["listen"] = [f"{Network.server_ip}:8080", f"[{Network.server_ip6}]:8080"]
    if "store" in request.fixturenames and request.getfixturevalue("store") == "redis":
        # A loaded machine must not pass for an outage.
        defaults["redis"] = {"url": request.getfixturevalue("redis").url, "timeout": "5s"}

    def create(config: Config | str | None = None, start: bool = True, **fields: Any) -> Daemon:
        names = fields.keys() & {"namespace", "wrapper", "arguments", "environment"}
        options = {"namespace": _server_host(request)} | {name: fields.pop(name) for name in names}
        base = example(config) if isinstance(config, str) else config or {}
        daemon = stack.enter_context(Daemon(defaults | base | fields, **options))
        daemons.append(daemon)
        return daemon.start() if start else daemon

    yield create
    # pytest shows this only for a test that failed.
    for daemon in daemons:
        print(daemon.log)
