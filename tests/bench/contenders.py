"""Sluice, nginx and HAProxy, set up to do one job. The peers' configurations are in peers/."""

import resource
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from bench import servers
from bench.cpu import PINNED, UNPINNED
from bench.figures import SLUICE
from bench.frame import Bench
from bench.load import KEY
from bench.servers import Server
from harness import Certificate, Config, Daemon, Namespace, free_address

DESCRIPTORS = resource.getrlimit(resource.RLIMIT_NOFILE)[1]


@dataclass(frozen=True)
class Job:
    """Check a key, admit `count` requests a `window`, and forward them with the caller's name."""

    upstream: Server
    count: int = 1_000_000
    window: Literal["s", "m"] = "s"
    per: Literal["key", "address"] = "key"
    workers: int = 1
    certificate: Certificate | None = None
    http2: bool = False
    large_bodies: bool = False
    host: str = "127.0.0.1"
    namespace: Namespace | None = None
    fields: Config = field(default_factory=dict)  # further ones for Sluice

    @property
    def pinning(self) -> Sequence[str]:
        return PINNED if self.workers == 1 else UNPINNED


def sluice_daemon(bench: Bench, job: Job) -> tuple[Server, Daemon]:
    listener: Config = {"address": free_address(job.host)}
    if job.certificate:
        listener["tls"] = [job.certificate.config]
    limit = {"per": job.per, "kind": "bucket", "rate": f"{job.count}/{job.window}"}
    config = {
        "listen": [listener],
        "upstream": [job.upstream.address],
        "workers": job.workers,
        "http": {"max_connections_per_address": 12_000},
        "plans": {"pro": {"limits": {"links": limit}}},
        "routes": [{"match": "/v1/**", "auth": "required"}],
    }
    server, daemon = servers.sluice(bench, config | job.fields, job.pinning, job.namespace)
    daemon.add_key("acme", "pro", KEY)
    return server, daemon


def sluice(bench: Bench, job: Job) -> Server:
    return sluice_daemon(bench, job)[0]


def _values(job: Job, address: str) -> dict[str, object]:
    return {**vars(job), "address": address, "upstream": job.upstream.address}


def nginx(bench: Bench, job: Job) -> Server:
    address = free_address(job.host)
    pair = job.certificate
    values = _values(job, address) | {
        "subject": "$http_x_api_key" if job.per == "key" else "$binary_remote_addr",
        "burst": job.count - 1,
        "buffer": "64k; proxy_buffers 4 64k" if job.large_bodies else "4k",
        "certificate": f"ssl_certificate {pair.cert}; ssl_certificate_key {pair.key};"
        if pair
        else "",
        "listen_options": f"{'ssl' if pair else ''} {'http2' if job.http2 else ''}",
    }
    config = servers.fill_in("nginx.conf", bench.new_folder(), values)
    return servers.nginx(bench, config, address, job.pinning, job.namespace)


def haproxy(bench: Bench, job: Job) -> Server:
    address = free_address(job.host)
    folder = bench.new_folder()
    (folder / "accounts.map").write_text(f"{KEY} acme\n")
    (folder / "plans.map").write_text("acme pro\n")
    if pair := job.certificate:
        (folder / "pair.pem").write_text(pair.cert.read_text() + pair.key.read_text())
    values = _values(job, address) | {
        "subject": "req.fhdr(x-api-key)" if job.per == "key" else "src",
        "subject_type": "string len 32" if job.per == "key" else "ip",
        "buffer": 65536 if job.large_bodies else 16384,
        "scheme": "https" if pair else "http",
        "listen_options": f"ssl crt {folder}/pair.pem alpn h2,http/1.1" if pair else "",
    }
    config = servers.fill_in("haproxy.cfg", folder, values)
    command = [*job.pinning, "haproxy", "-db", "-f", str(config)]
    return servers.serve(bench, address, command, job.namespace)


STARTERS = {SLUICE: sluice, "nginx": nginx, "HAProxy": haproxy}


def start_all(bench: Bench, job: Job) -> dict[str, Server]:
    return {name: start(bench, job) for name, start in STARTERS.items()}
