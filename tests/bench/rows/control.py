"""sluicectl on a large store: imports, each command, and what requests feel meanwhile."""

import hashlib
import ipaddress
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

from bench import servers
from bench.contenders import Job, sluice_daemon
from bench.figures import SLUICE, Figure, Samples, Verdict, at_most
from bench.frame import Bench
from bench.load import KEY
from harness import BUILD, Config, Daemon

ABOUT_ONE = [
    "status",
    "account set customer-7 --plan pro",
    "account show customer-7",
    "key add customer-7 spare",
    "key list customer-7",
    "key revoke spare",
    "limit set links --account customer-7 --rate 50/s",
    "limit list",
    "limit reset links --account customer-7",
    "usage show --account customer-7",
    "usage reset --account customer-7",
    "explain --key secret-7 GET /v1/links",
    "ban add 192.0.2.1",
    "ban remove 192.0.2.1",
    "allow add 192.0.2.2",
    "allow remove 192.0.2.2",
    "reload",
    "key revoke {key_id}",
    "account remove customer-{number}",
]
ABOUT_ALL = ["account list", "account export", "ban list"]


def hash_of(number: int) -> str:
    return hashlib.sha256(b"secret-%d" % number).hexdigest()


def write_accounts(path: Path, count: int) -> None:
    with path.open("w") as file:
        for number in range(count):
            digest = hash_of(number)
            file.write(
                f'{{"account":"customer-{number}","plan":"pro","keys":["sha256:{digest}"]}}\n'
            )


def write_prefixes(path: Path, count: int) -> None:
    """Distinct /30 networks, scattered over 10.0.0.0/8."""
    starts = ((10 << 24) + (number * 7919 % (1 << 22) << 2) for number in range(count))
    path.write_text("".join(f"{ipaddress.IPv4Address(start)}/30\n" for start in starts))


def command_s(daemon: Daemon, words: str) -> float:
    """From the start of sluicectl to its exit."""
    command = [str(BUILD / "sluicectl"), "--socket", daemon.control_path, *words.split()]
    started = time.monotonic()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - started


def with_slowest_request_ms(daemon: Daemon, work: Callable[[], object]) -> tuple[float, float]:
    """The seconds that `work` takes, and the slowest of a request every millisecond meanwhile."""
    slowest_s = 0.0
    with daemon.client() as client, ThreadPoolExecutor(1) as pool:
        client.get("/v1/links", key=KEY)
        began = time.monotonic()
        task = pool.submit(work)
        while not task.done():
            started = time.monotonic()
            assert client.get("/v1/links", key=KEY).status == 200
            slowest_s = max(slowest_s, time.monotonic() - started)
            time.sleep(0.001)
        task.result()
        return time.monotonic() - began, slowest_s * 1000


def each_at_most(bound: float) -> Callable[[Samples], Verdict]:
    def judge(samples: Samples) -> Verdict:
        slowest = max(samples, key=lambda name: median(samples[name]))
        return at_most(bound, slowest)(samples)

    return judge


def measure(bench: Bench, fields: Config, where: str) -> Iterator[Figure]:
    keys, prefixes = bench.pick((1_000_000, 100_000), (20_000, 2_000))
    folder = bench.new_folder()
    write_accounts(folder / "accounts", keys)
    write_prefixes(folder / "prefixes", prefixes)
    _, daemon = sluice_daemon(bench, Job(servers.upstream(bench), fields=fields))

    slowest_ms = {"at rest": [with_slowest_request_ms(daemon, lambda: time.sleep(1))[1]]}
    for what, words in [
        (f"{keys:,} keys", f"account import {folder}/accounts"),
        (f"{prefixes:,} prefixes", f"ban import {folder}/prefixes"),
    ]:
        seconds, slowest = with_slowest_request_ms(daemon, partial(command_s, daemon, words))
        slowest_ms[f"importing {what}"] = [slowest]
        yield Figure(f"Importing {what}{where}", "s", {SLUICE: [seconds]}, at_most(10))
    note = "The import and the one worker share a CPU."
    yield Figure(f"The slowest request{where}", "ms", slowest_ms, each_at_most(50), note)

    # In this order, so that each command finds what the one before it left.
    samples: dict[str, list[float]] = {words: [] for words in ABOUT_ONE}
    for number in range(100, 100 + bench.pick(7, 1)):
        for words in ABOUT_ONE:
            filled = words.format(number=number, key_id=hash_of(number)[:12])
            samples[words].append(1000 * command_s(daemon, filled))
    yield Figure(f"A command, with {keys:,} keys{where}", "ms", samples, each_at_most(20))
    lists = {words: [command_s(daemon, words)] for words in ABOUT_ALL}
    yield Figure(f"Every page, with {keys:,} keys and {prefixes:,} bans{where}", "s", lists)


def run(bench: Bench) -> Iterator[Figure]:
    yield from measure(bench, {}, "")
