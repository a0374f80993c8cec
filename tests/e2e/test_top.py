"""`sluicectl top`, in a pipe and on a pseudo-terminal that an emulator reads."""

import os
import select
import signal
import subprocess
import termios
from contextlib import ExitStack

import pyte
import pytest

from harness import BUILD, Daemon, run, wait_until

ACCOUNT = '<b>"短"&co'


class Terminal:
    def __init__(self, daemon: Daemon, stack: ExitStack) -> None:
        self.ours, self.theirs = os.openpty()
        stack.callback(os.close, self.ours)
        stack.callback(os.close, self.theirs)
        self.settings = termios.tcgetattr(self.theirs)
        self.screen = pyte.Screen(100, 30)
        self.stream = pyte.ByteStream(self.screen)
        termios.tcsetwinsize(self.ours, (30, 100))
        command = ["setsid", "--ctty", BUILD / "sluicectl", "--socket", daemon.control_path, "top"]
        ends = dict.fromkeys(["stdin", "stdout", "stderr"], self.theirs)
        self.process = stack.enter_context(subprocess.Popen(command, **ends))
        stack.callback(self.process.kill)

    def lines(self) -> list[str]:
        while select.select([self.ours], [], [], 0)[0]:
            self.stream.feed(os.read(self.ours, 65536))
        return self.screen.display

    def wait_for(self, *words: str) -> None:
        def shown() -> bool:
            return any(all(word in line for word in words) for line in self.lines())

        wait_until(shown, f"a line with {words}")

    def is_restored(self) -> bool:
        self.lines()
        return termios.tcgetattr(self.theirs) == self.settings and not self.screen.cursor.hidden


@pytest.fixture
def daemon(sluice):
    daemon = sluice("tiers")
    key = daemon.add_key(ACCOUNT, "free")
    for _ in range(6):
        daemon.post("/v1/links", key=key, source="127.0.0.8")
    return daemon


def test_a_pipe_gets_one_frame(daemon):
    def counted():
        frame = daemon.ctl_json("top")
        return frame if sum(row["refused"] for row in frame["addresses"]) == 2 else None

    frame = wait_until(counted, "the heaviest address")
    [account] = frame["accounts"]
    assert (account["account"], account["passed"], account["refused"]) == (ACCOUNT, 4, 2)
    assert account["passed_per_s"] == pytest.approx(4 / frame["window_s"], abs=0.06)
    assert (frame["requests"]["passed"], frame["requests"]["passed_per_s"]) == (4, 0)

    text = daemon.ctl("top")
    assert "POST /v1/links" in text and "\x1b" not in text


def test_the_view_follows_a_resize_a_pause_and_a_restart_until_q(daemon, stack):
    terminal = Terminal(daemon, stack)
    terminal.wait_for(ACCOUNT, "127.0.0.8")
    assert not terminal.is_restored()

    terminal.screen.resize(20, 60)
    termios.tcsetwinsize(terminal.ours, (20, 60))
    wait_until(lambda: any(line.startswith("ADDRESS") for line in terminal.lines()), "one column")

    os.write(terminal.ours, b"\x1a")
    os.waitpid(terminal.process.pid, os.WUNTRACED)
    wait_until(terminal.is_restored, "the terminal back after Ctrl-Z")
    terminal.process.send_signal(signal.SIGCONT)

    daemon.stop()
    wait_until(lambda: terminal.lines()[1].strip(), "word that the daemon has gone")
    daemon.start()
    wait_until(lambda: not terminal.lines()[1].strip(), "fresh figures")

    os.write(terminal.ours, b"q")
    assert terminal.process.wait(20) == 0
    wait_until(terminal.is_restored, "the terminal back")


def test_signals_restore_the_terminal_even_if_the_daemon_hangs(sluice, stack):
    daemon = sluice()
    interrupted, terminated = Terminal(daemon, stack), Terminal(daemon, stack)
    interrupted.wait_for("q quits")
    terminated.wait_for("q quits")
    daemon.process.signal(signal.SIGSTOP)

    os.write(interrupted.ours, b"\x03")
    terminated.process.terminate()
    assert interrupted.process.wait(20) == 0
    assert terminated.process.wait(20) == -signal.SIGTERM
    wait_until(lambda: interrupted.is_restored() and terminated.is_restored(), "both terminals")


def test_without_a_daemon_it_says_so_and_fails(folder):
    result = run(BUILD / "sluicectl", "--socket", folder / "none.sock", "top", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "none.sock" in result.stderr
