"""`make run`: the commands that it prints work as printed, and Ctrl-C leaves nothing behind."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import BUILD, ROOT, Client, Process, free_port, is_listening, run

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


class Demo:
    """Runs from a copy, since the checkout may be closed to other users."""

    def __init__(self, stack, folder, user):
        for part in ("scripts", "examples", "tests/harness"):
            shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("state"))
        (folder / "build").mkdir()
        for program in ("sluiced", "sluicectl"):
            shutil.copy(BUILD / program, folder / "build")
        # LeakSanitizer cannot inspect a daemon that has given up root.
        variables = ["SLUICE_BUILD=build", "PYTHONPATH=tests", "ASAN_OPTIONS=detect_leaks=0"]
        self._prefix = [*user, "env", f"--chdir={folder}", "--unset=SUDO_USER", *variables]
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        command = ["setsid", *self._prefix, "/usr/bin/python3", "-B", "scripts/demo.py", port]
        self.process = stack.enter_context(Process(command, folder / "log"))
        self.process.wait_for_log("^Ctrl-C stops it")

    def follow(self, caption):
        """Runs the command that stands under a caption."""
        command = re.search(f"^{caption}.*\n  (.*)", self.process.log, re.MULTILINE)[1]
        return run(*self._prefix, "sh", "-c", command, check=False)

    def press_ctrl_c(self):
        state = Path(re.search(r"--socket (\S+)/state/", self.process.log)[1])
        os.killpg(self.process.pid, signal.SIGINT)
        assert self.process.wait() == 0, self.process.log
        assert not state.exists()
        assert not is_listening(self.address)


def statuses(result):
    return re.findall(r"HTTP/1.1 (\d+)", result.stdout)


def last_body(result):
    return json.loads(result.stdout.rpartition("\n\n")[2])


def follow_http_tour(demo):
    guest = demo.follow("A guest")
    assert statuses(guest) == ["201"] * 4 + ["429"]
    # 15 s after the first request, of which a slow machine has used some.
    assert 10 <= int(re.search(r"Retry-After: (\d+)", guest.stdout)[1]) <= 15
    assert last_body(demo.follow("A key on the free"))["life_seconds"] == 10800
    link = last_body(demo.follow("A key on the pro"))
    assert link["short_url"] == f"http://{demo.address}/{link['code']}"
    with Client(demo.address) as client:
        assert client.get(f"/{link['code']}").headers["Location"] == "https://example.com/"
    assert demo.follow("See what").returncode == 0


def test_without_root_it_runs_the_http_layer_and_says_so(stack, folder):
    demo = Demo(stack, folder, NOBODY if os.geteuid() == 0 else [])
    assert "HTTP layer alone" in demo.process.log
    follow_http_tour(demo)
    demo.press_ctrl_c()


@pytest.mark.root
def test_as_root_an_abuser_is_dropped_while_its_neighbour_is_served(stack, folder):
    demo = Demo(stack, folder, [])
    follow_http_tour(demo)

    def banned():
        demo.follow("A client that hammers")
        return "dropped in the kernel" in demo.follow("Ask why").stdout

    assert any(banned() for _ in range(5))
    assert "timed out" in demo.follow("It now gets no answer").stderr
    assert statuses(demo.follow("Its neighbour")) == ["201"]
    demo.press_ctrl_c()
    assert f"sluice-{demo.process.pid}-" not in run("ip", "netns").stdout
