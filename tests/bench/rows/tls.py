"""TLS 1.3 and HTTP/2, with one P-256 certificate, X25519 and AES-128-GCM for all."""

from collections.abc import Callable, Iterator

from bench import servers
from bench.contenders import Job, start_all
from bench.figures import Figure, cheaper
from bench.frame import Bench
from bench.load import CPU_UNIT, Load, cost_us, h2load
from harness import Authority

SUITE = ["--tls13-ciphers=TLS_AES_128_GCM_SHA256", "--groups=X25519"]


def run(bench: Bench) -> Iterator[Figure]:
    certificate = Authority(bench.new_folder()).issue()
    contenders = start_all(bench, Job(servers.upstream(bench), certificate=certificate, http2=True))

    def compare(title: str, unit: str, generate: Callable[[str], Load]) -> Figure:
        def measure(server: servers.Server) -> float:
            return cost_us([server.pid], lambda: generate(server.url(scheme="https")))

        return Figure(title, unit, bench.alternate(contenders, measure, rounds=7), cheaper())

    # Few connections, so that their handshakes are about one per cent of the cost.
    yield compare(
        "A request over TLS", CPU_UNIT, lambda url: h2load(url, 25_000, 16, "--h1", *SUITE)
    )
    yield compare(
        "A request over HTTP/2 and TLS",
        CPU_UNIT,
        lambda url: h2load(url, 30_000, 8, "--max-concurrent-streams=8", *SUITE),
    )
    yield compare(
        "A full TLS handshake and one request",
        "µs of CPU a connection",
        lambda url: h2load(url, 300, 300, "--h1", *SUITE),
    )
