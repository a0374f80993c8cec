"""A sluiced with its own configuration, state folder and ports."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Self

from harness.client import Client, connect
from harness.network import Namespace
from harness.places import BUILD, ROOT, free_address, scratch_folder
from harness.process import SANITIZER_REPORT, Process, Result, Word, run
from harness.wire import Connection, HeaderSource, Response

Config = dict[str, Any]

STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def example(name: str) -> Config:
    """examples/NAME.json, without the fields that say where it runs."""
    text = (ROOT / "examples" / f"{name}.json").read_text()
    fields = json.loads(STRING_OR_COMMENT.sub(lambda match: match[1] or "", text))
    return {key: fields[key] for key in fields if key not in ("listen", "upstream", "state_dir")}


class Daemon:
    """Leaving its `with` block stops it, and fails on a sanitizer's report or an unclean exit.

    `config` is laid over defaults, and a field set to None is left out. `wrapper` precedes the
    command, as in ["prlimit", "--nofile=64"], and `arguments` follow it.
    """

    def __init__(
        self,
        config: Config,
        *,
        namespace: Namespace | None = None,
        wrapper: Sequence[Word] = (),
        arguments: Sequence[Word] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._stack = ExitStack()
        self._clients = ExitStack()
        self.folder = self._stack.enter_context(scratch_folder())
        self.config_path = self.folder / "sluice.json"
        self.namespace = namespace
        self._wrapper = namespace.command(*wrapper) if namespace else wrapper
        self._arguments = arguments
        self._environment = environment
        self._processes: list[Process] = []
        self._expected_running = False
        self.config: Config = {"listen": [free_address()], "state_dir": "state", "workers": 2}
        if os.geteuid() == 0:
            # LeakSanitizer cannot inspect a process that has changed its user.
            self.config["user"] = "root"
        self.configure(**config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            self._clients.close()  # or the daemon would wait for them
            if self._expected_running:
                self.stop()
            assert not SANITIZER_REPORT.search(self.log), self.log

    # Its configuration

    def configure(self, **changes: Any) -> None:
        """Changes top-level fields, and writes `config` to the file."""
        merged = self.config | changes
        self.config = {key: value for key, value in merged.items() if value is not None}
        self.config_path.write_text(json.dumps(self.config, indent=2))

    @property
    def addresses(self) -> list[str]:
        return [
            item if isinstance(item, str) else item["address"] for item in self.config["listen"]
        ]

    @property
    def address(self) -> str:
        return self.addresses[0]

    @property
    def url(self) -> str:
        return f"http://{self.address}"

    @property
    def control_path(self) -> str:
        default = f"{self.config['state_dir']}/control.sock"
        return str(self.folder / self.config.get("control", default))

    # Its process

    def command(self, *arguments: Word) -> list[Word]:
        program: list[Word] = [BUILD / "sluiced", "--config", self.config_path]
        return [*self._wrapper, *program, *self._arguments, *arguments]

    def run(self, *arguments: Word) -> Result:
        """Runs a sluiced that should end by itself: with --check, or because it cannot start."""
        return run(*self.command(*arguments), check=False, environment=self._environment)

    def start(self, *arguments: Word) -> Self:
        log_path = self.folder / f"sluiced-{len(self._processes)}.log"
        process = Process(self.command(*arguments), log_path, self._environment)
        self._stack.callback(process.kill)
        self._processes.append(process)
        process.wait_for_log(r"^ready")
        self.process = process
        self._expected_running = True
        return self

    def stop(self) -> None:
        self._expected_running = False
        status = self.process.stop()
        assert status == 0, f"sluiced exited with {status}:\n{self.process.log}"

    def kill(self) -> None:
        """kill -9."""
        assert self.process.running, f"sluiced had ended already:\n{self.process.log}"
        self._expected_running = False
        self.process.kill()

    def restart(self) -> None:
        self.stop()
        self.start()

    def take_over(self) -> None:
        """Starts a successor, and waits for the old process to finish its requests and leave."""
        old = self.process
        self.start("--takeover")
        assert old.wait() == 0, old.log

    def reload(self, **changes: Any) -> str:
        """Returns once the next request will see the changes."""
        self.configure(**changes)
        return self.ctl("reload")

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def log(self) -> str:
        """Of every process that was started."""
        return "".join(process.log for process in self._processes)

    def wait_for_log(self, pattern: str) -> re.Match[str]:
        return self.process.wait_for_log(pattern)

    # sluicectl

    def try_ctl(self, *arguments: Word, input: str = "") -> Result:
        return self._sluicectl(arguments, input, check=False)

    def ctl(self, *arguments: Word, input: str = "") -> str:
        """Returns the output of a command that must succeed."""
        return self._sluicectl(arguments, input, check=True).stdout

    def ctl_json(self, *arguments: Word, input: str = "") -> Any:
        return json.loads(self.ctl("--json", *arguments, input=input))

    def add_key(self, account: str, plan: str, key: str | None = None) -> str:
        """Puts an account on a plan, and returns a new key of it."""
        key = key or f"key-{os.urandom(12).hex()}"
        self.ctl("account", "set", account, "--plan", plan)
        self.ctl("key", "add", account, key)
        return key

    def _sluicectl(self, arguments: Sequence[Word], input: str, check: bool) -> Result:
        program: list[Word] = [BUILD / "sluicectl", "--socket", self.control_path]
        return run(*program, *arguments, input=input, check=check)

    # Clients of its first listener. They are on its own host, unless given a `namespace`.

    def client(self, source: str | None = None, **options: Any) -> Client:
        options.setdefault("namespace", self.namespace)
        return self._clients.enter_context(Client(self.address, source, **options))

    def connect(self, source: str | None = None, **options: Any) -> Connection:
        options.setdefault("namespace", self.namespace)
        return self._clients.enter_context(connect(self.address, source, **options))

    def request(
        self,
        method: str,
        target: str,
        headers: HeaderSource = (),
        body: bytes | str = b"",
        key: str | None = None,
        **options: Any,
    ) -> Response:
        """One request on a new connection. The options are those of client()."""
        with self.client(**options) as client:
            return client.request(method, target, headers, body, key)

    def get(self, target: str = "/", headers: HeaderSource = (), **options: Any) -> Response:
        return self.request("GET", target, headers, **options)

    def post(self, target: str = "/", headers: HeaderSource = (), **options: Any) -> Response:
        return self.request("POST", target, headers, **options)
