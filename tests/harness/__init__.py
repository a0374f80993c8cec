"""What end-to-end tests, benchmarks and the soak share: real processes, sockets and networks.

Whatever holds a resource is a context manager. The pytest fixtures are in tests/conftest.py.
"""

from harness.certificates import Authority, Certificate
from harness.client import Client, connect, is_listening
from harness.daemon import Config, Daemon, example
from harness.network import Link, Namespace, Network
from harness.places import BUILD, ROOT, free_address, free_port, scratch_folder
from harness.polling import stay_in_window, wait_until
from harness.process import Process, run
from harness.redis import Redis
from harness.upstream import Reply, Upstream
from harness.wire import Connection, Headers, Request, Response

__all__ = [
    "Authority",
    "BUILD",
    "Certificate",
    "Client",
    "Config",
    "Connection",
    "Daemon",
    "Headers",
    "Link",
    "Namespace",
    "Network",
    "Process",
    "ROOT",
    "Redis",
    "Reply",
    "Request",
    "Response",
    "Upstream",
    "connect",
    "example",
    "free_address",
    "free_port",
    "is_listening",
    "run",
    "scratch_folder",
    "stay_in_window",
    "wait_until",
]
