"""Makes an operator's changes, remembers the acknowledged ones, and audits the daemon for them."""

import hashlib
import json
import random
from collections.abc import Iterator
from typing import Any

from soak.clients import is_dropped
from soak.node import Node
from soak.scenario import BUCKET, CALLERS, CHURNED, HAMMERS, OUTLAWS

# Lasting changes draw on fixed pools, so that a sound store does not grow.
SPARE_KEYS = [f"spare-key-number-{number}" for number in range(8)]

# Brief bans are of ever new addresses in this /16, so that one that is never swept up shows.
BRIEF = "100.64."


def _hash(key: str) -> str:
    return f"sha256:{hashlib.sha256(key.encode()).hexdigest()}"


def _single(prefix: str) -> str:
    return prefix.removesuffix("/32")


class Ledger:
    def __init__(self, node: Node, chance: random.Random) -> None:
        self._node = node
        self._chance = chance
        self.limit_is_raised = False
        self._listed = {"ban": set(OUTLAWS), "allow": set[str]()}
        self._plans = {caller.name: caller.plan for caller in CALLERS if caller.plan}
        self._plans["spare"] = "roomy"
        self._owners = {_hash(caller.key): caller.name for caller in CALLERS if caller.key}
        self._import("ban", list(OUTLAWS))
        self._import("account", [json.dumps(account) for account in self._accounts()])

    def toggle_limit(self) -> None:
        change = "reset" if self.limit_is_raised else f"set --rate {BUCKET.raised_rate}/s"
        self._node.ctl(f"limit {change} bucket --plan bucket")
        self.limit_is_raised = not self.limit_is_raised

    def toggle_key(self) -> None:
        key = self._chance.choice(SPARE_KEYS)
        if self._owners.pop(_hash(key), None):
            self._node.ctl(f"key revoke {key}")
        else:
            self._node.ctl(f"key add spare {key}")
            self._owners[_hash(key)] = "spare"

    def change_plan(self) -> None:
        self._plans["spare"] = "quota" if self._plans["spare"] == "roomy" else "roomy"
        self._node.ctl(f"account set spare --plan {self._plans['spare']}")

    def churn_bans(self) -> Iterator[str]:
        """Yields a complaint if a change does not hold for the next packet."""
        hosts = self._chance.sample(range(65536), 20)
        self._import("ban", [f"{BRIEF}{host // 256}.{host % 256}" for host in hosts], "--for 3s")
        address = self._chance.choice(CHURNED)
        for kind in self._chance.sample(["ban", "allow"], 2):
            change = f"{kind} {'remove' if address in self._listed[kind] else 'add'} {address}"
            self._node.ctl(change)
            self._listed[kind] ^= {address}
            if is_dropped(address) != (address in self._listed["ban"] - self._listed["allow"]):
                yield f"the kernel did not follow `{change}`"

    def audit(self) -> Iterator[str]:
        """Yields each difference between what was acknowledged and what the daemon holds."""
        commands = ["--json ban list", "--json allow list", "--json limit list", "account export"]
        output = self._node.ctl_text(*commands)
        bans, allows, limits, *accounts = _split_json(output)
        for kind, entries in (("ban", bans["bans"]), ("allow", allows["allows"])):
            prefixes = {_single(entry["prefix"]) for entry in entries} - set(HAMMERS)
            prefixes = {prefix for prefix in prefixes if not prefix.startswith(BRIEF)}
            if difference := prefixes ^ self._listed[kind]:
                yield f"the {kind} list is wrong about {sorted(difference)}"
        if any(limit["overridden"] for limit in limits["limits"]) != self.limit_is_raised:
            yield f"the limit's override is {'gone' if self.limit_is_raised else 'back'}"
        found = {each["account"]: each | {"keys": sorted(each["keys"])} for each in accounts}
        for account in self._accounts():
            if found.get(account["account"]) != account:
                yield f"expected {account}, and found {found.get(account['account'])}"

    def _accounts(self) -> Iterator[dict[str, object]]:
        for name, plan in self._plans.items():
            keys = sorted(key for key, owner in self._owners.items() if owner == name)
            yield {"account": name, "plan": plan, "keys": keys}

    def _import(self, what: str, lines: list[str], options: str = "") -> None:
        self._node.ctl(f"{what} import - {options} <<'END'\n" + "\n".join([*lines, "END"]))


def _split_json(text: str) -> Iterator[Any]:
    while text := text.lstrip():
        value, end = json.JSONDecoder().raw_decode(text)
        text = text[end:]
        yield value
