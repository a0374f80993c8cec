"""The benchmarks. A row is a module in rows/ with `run(bench: Bench) -> Iterator[Figure]`."""
