"""Bans and allows through sluicectl."""

import re

from harness import wait_until
from harness.operating import BEHIND_PROXY, CLIENT, create, failure


def test_an_allow_beats_a_ban(sluice, store):
    daemon = sluice(BEHIND_PROXY)
    assert daemon.ctl("ban", "add", "198.51.100.0/24", "--for", "10m").endswith("/24 for 10m\n")
    daemon.ctl("allow", "add", "198.51.100.7")
    assert create(daemon, 3, "198.51.100.7") == [200] * 3
    assert create(daemon, 1, "198.51.100.8") == [429]
    assert re.search(r"198\.51\.100\.7/32 .* never", daemon.ctl("allow", "list"))
    assert "beats this ban" in daemon.try_ctl("ban", "add", "198.51.100.7").stderr
    assert "lasted for good" in daemon.try_ctl("ban", "add", "198.51.100.7", "--for=1h").stderr
    assert "198.51.100.0/24 covers it" in failure(daemon, "ban", "remove", "198.51.100.8")
    assert '"198.51.100.256"' in failure(daemon, "ban", "add", "198.51.100.256")

    daemon.ctl("allow", "remove", "198.51.100.7")
    assert create(daemon, 1, "198.51.100.7") == [429]
    daemon.ctl("ban", "remove", "198.51.100.0/24")
    assert create(daemon, 1, "198.51.100.8") == [200]


def test_lifting_an_automatic_ban_clears_its_strikes_and_refusals(sluice, store):
    daemon = sluice(BEHIND_PROXY, escalate={"rate": "1/h", "burst": 5, "ban": "10m"})

    def hammer():
        create(daemon, 10)
        (ban,) = wait_until(lambda: daemon.ctl_json("ban", "list")["bans"])
        return ban

    assert hammer()["automatic"]
    assert re.search(r"automatic: .*\(first ban\)", daemon.ctl("explain", "--address", CLIENT))
    daemon.ctl("ban", "remove", CLIENT)
    create(daemon, 2)
    assert daemon.ctl("ban", "list") == "no bans\n"
    ban = hammer()
    assert ban["strikes"] == 1 and ban["remaining_s"] <= 601
