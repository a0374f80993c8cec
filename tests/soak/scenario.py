"""Who calls the daemon, and how it is configured to treat them."""

from dataclasses import dataclass

from harness import Config
from soak.bounds import Bucket, Fixed, Limit, Rolling
from soak.machine import FRONT_IP, FRONT_IP6

PORT = 8080


@dataclass(frozen=True)
class Caller:
    """Asks for /NAME again and again. One that has a plan also has an account and a key."""

    name: str
    source: str
    plan: str | None = None
    keeps_alive: bool = True

    @property
    def key(self) -> str | None:
        return self.plan and f"key-of-the-caller-{self.name}"


# At the pace of clients.py these stay within their limits, and the greedy stay clear of a ban.
HONEST = [
    Caller("steady", "198.18.0.1", "roomy"),
    Caller("steady6", "2001:db8:1:1::1"),
    Caller("redialling", "198.18.0.2", keeps_alive=False),
]

BUCKET = Bucket(burst=5, rate=2, raised_rate=6)

# Each greedy caller, the limit that it runs into, and whom that limit counts.
GREEDY: list[tuple[Caller, Limit, str]] = [
    (Caller("bucket", "198.18.1.1", "bucket"), BUCKET, "account"),
    (Caller("rolling", "198.18.1.2", "rolling"), Rolling(count=9, window_s=3), "key"),
    (Caller("quota", "198.18.1.3", "quota"), Rolling(count=5, window_s=86400), "account"),
    (Caller("fixed", "2001:db8:1:2::1"), Fixed(count=4, window_s=2), "address"),
]

CALLERS = HONEST + [caller for caller, _, _ in GREEDY]

# Newcomers, each of which leaves a counter behind.
VISITORS = "198.19.0.0/16"
VISITS_PER_S = 4

# Banned by the operator throughout.
OUTLAWS = {"198.18.2.0/24": "198.18.2.9", "2001:db8:1:3::/64": "2001:db8:1:3::9"}

# These ignore their refusals, one after another.
HAMMERS = [f"198.18.3.{host}" for host in range(1, 65)]
BAN_S = 30

# Opens connections far faster than the kernel's limit.
DIALLER = "198.18.4.1"
CONNECTIONS = Bucket(burst=30, rate=30, raised_rate=30)

# Connects straight after each attempt that should be dropped. See clients.is_dropped.
WITNESSES = [f"198.18.5.{host}" for host in range(1, 9)]

# The operator bans and allows these, and lifts that again.
CHURNED = [f"198.18.6.{host}" for host in range(1, 9)]


def listener_for(source: str) -> tuple[str, int]:
    return FRONT_IP6 if ":" in source else FRONT_IP, PORT


def configuration(mode: str, upstream: str, redis_url: str | None, edition: int) -> Config:
    """Each edition differs in a route that no caller uses."""
    roomy = {"kind": "bucket", "rate": "20/s"}
    plans: Config = {"roomy": {"limits": {"roomy": {"per": "key"} | roomy}}}
    routes: list[Config] = []
    for caller, limit, per in GREEDY:
        limits = {"limits": {caller.name: {"per": per} | limit.settings()}}
        if caller.plan:
            plans[caller.plan] = limits
        else:
            routes.append({"match": f"/{caller.name}"} | limits)
    scarce = {"per": "address", "kind": "bucket", "rate": "1/s"}
    routes += [
        {"match": [f"/{caller.name}" for caller in CALLERS if caller.plan], "auth": "required"},
        {"match": ["/hammer", f"/edition/{edition}"], "limits": {"scarce": scarce}},
        {"match": "/**", "limits": {"public": {"per": "address"} | roomy}},
    ]
    config: Config = {
        "listen": [f"[::]:{PORT}"],
        "upstream": [upstream],
        "plans": plans,
        "routes": routes,
        "escalate": {"rate": "15/s", "burst": 30, "ban": f"{BAN_S}s", "max_ban": f"{BAN_S}s"},
        "kernel": {
            "interfaces": ["eth0"],
            "mode": mode,
            "limits": {
                "connections": {"rate": f"{CONNECTIONS.rate}/s", "burst": CONNECTIONS.burst},
                "prefix_connections": {"rate": "60/s", "burst": 60},
            },
        },
    }
    # A busy host can stall the guest for longer than the default time-out.
    return config | ({"redis": {"url": redis_url, "timeout": "10s"}} if redis_url else {})
