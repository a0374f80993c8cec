"""Soaks each kernel in a guest of its own, side by side."""

import argparse
import os
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from harness import ROOT
from soak.checks import CHECKS, Findings, judge
from soak.journal import Journal
from soak.leg import Leg
from soak.machine import Machine, boot
from soak.plants import PLANTS, Plant
from soak.report import render, summarise
from soak.schedule import plan_legs

DEFAULT_DURATION_S = 180
FINDINGS_SHOWN = 8


def parse_plants(text: str) -> list[str]:
    names = list(PLANTS) if text == "all" else text.split(",")
    if not set(names) <= set(PLANTS):
        raise argparse.ArgumentTypeError(f"write all, or some of {','.join(PLANTS)}")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    parser.add_argument("kernels", nargs="+", metavar="KERNEL", help="a folder in build/kernels")
    parser.add_argument("--duration", type=float, help="seconds of traffic, over all legs")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--short", action="store_true", help="one leg, with each action once")
    parser.add_argument("--kvm", action="store_true")
    parser.add_argument("--plant", type=parse_plants, default=[], help="faults to find")
    options = parser.parse_args()
    if options.duration is None:
        options.duration = 0 if options.short or options.plant else DEFAULT_DURATION_S
    if not 0 <= options.duration < float("inf"):
        parser.error("the duration is a number of seconds, such as 1800")
    if os.geteuid() != 0:
        parser.error("making a network namespace for the guest needs root")
    return options


def run_legs(
    options: argparse.Namespace, kernel: str, machine: Machine, folder: Path
) -> list[Journal]:
    legs: dict[tuple[str, str], list[Plant]] = {}
    for name in options.plant:
        legs.setdefault((PLANTS[name].mode, PLANTS[name].store), []).append(PLANTS[name])
    turn = options.seed + options.kernels.index(kernel)
    legs = legs or {leg: [] for leg in plan_legs(options.short, turn)}
    journals = []
    for (mode, store), plants in legs.items():
        journal = Journal(mode, store, time.monotonic())
        journals.append(journal)
        try:
            leg = Leg(machine, journal, options.seed, plants)
            leg.run(options.duration / len(legs), folder / f"{journal.name}.log")
        except Exception as error:  # the report matters most when something has gone wrong
            journal.breakdowns.append(f"{type(error).__name__}: {error}")
            break
        took_s = time.monotonic() - journal.began
        print(f"{kernel} {journal.name}: {took_s:.0f} s, {summarise(journal)}", flush=True)
    return journals


def soak(options: argparse.Namespace, kernel: str) -> Findings:
    folder = ROOT / "build/soak" / kernel
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with boot(kernel, options.kvm, folder / "console.log") as machine, machine.host.entered():
        title = f"Soak on Linux {machine.run('uname -r').strip()}, seed {options.seed}"
        print(title, flush=True)
        journals = run_legs(options, kernel, machine, folder)
    findings = judge(journals)
    (folder / "report.html").write_text(render(title, findings, journals))
    return findings


def main() -> int:
    options = parse_arguments()
    with ProcessPoolExecutor(len(options.kernels)) as guests:
        results = dict(zip(options.kernels, guests.map(partial(soak, options), options.kernels)))
    for kernel, findings in results.items():
        print(f"\nLinux {kernel}: build/soak/{kernel}/report.html")
        for name, found in findings.items():
            print(f"  {'FAILED' if found else 'passed'}  {CHECKS[name].title}")
            for finding in found[:FINDINGS_SHOWN]:
                print(f"            {finding}")
        for name in options.plant:
            is_found = any(PLANTS[name].sign in each for each in findings[PLANTS[name].check])
            print(f"  {'found ' if is_found else 'MISSED'}  the planted fault {name}")
    return any(found for findings in results.values() for found in findings.values())


if __name__ == "__main__":
    sys.exit(main())
