"""Runs benchmark rows, and writes their figures to build/bench/."""

import argparse
import importlib
import os
import pkgutil
import resource
import sys
import time
import traceback
from collections.abc import Iterator

from bench import report, rows
from bench.cpu import LOAD_CPU
from bench.figures import Figure
from bench.frame import Bench, Skip

NAMES = [module.name for module in pkgutil.iter_modules(rows.__path__)]


def measure(name: str, quick: bool) -> Iterator[Figure]:
    with Bench(quick) as bench:
        yield from importlib.import_module(f"bench.rows.{name}").run(bench)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only show that the rows work")
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(NAMES)}; by default, all")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(NAMES):
        parser.error(f"no row is named {', '.join(unknown)}; choose from {', '.join(NAMES)}")

    # Every child inherits both. Contenders are moved to the other CPU.
    os.sched_setaffinity(0, {LOAD_CPU})
    _, descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))

    failed = []
    for name in options.rows or NAMES:
        print(f"== {name}", flush=True)
        started = time.monotonic()
        figures = []
        try:
            for figure in measure(name, options.quick):
                print(report.as_text(figure), flush=True)
                figures.append(figure)
        except Skip as reason:
            print(f"skipped: {reason}")
        except Exception:
            traceback.print_exc()
            failed.append(name)
        report.save(name, figures, options.quick)
        print(f"({time.monotonic() - started:.0f} s)\n")

    print(report.publish())
    if failed:
        print(f"could not measure: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
