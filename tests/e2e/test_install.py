"""`make install`, with the programs that are under test."""

import re
import stat

import pytest

from harness import BUILD, ROOT, run


def install(folder):
    make = ["make", "-C", ROOT, "--old-file=all", f"OUT={BUILD}", "install"]
    run(*make, f"DESTDIR={folder}", "PREFIX=/opt/sluice", environment={"MAKEFLAGS": ""})


@pytest.fixture
def staged(folder):
    install(folder)
    return folder


def test_the_unit_names_installed_files_and_a_valid_configuration(staged):
    unit = (staged / "opt/sluice/lib/systemd/system/sluice.service").read_text()
    start = re.search(r"^ExecStart=/(\S+) --config /(\S+)$", unit, re.MULTILINE)
    run(staged / start[1], "--config", staged / start[2], "--check")
    run(staged / re.search(r"^ExecReload=/(\S+)", unit, re.MULTILINE)[1], "--help")


def test_the_man_page_has_every_option_of_the_daemon(staged):
    page = (staged / "opt/sluice/share/man/man8/sluiced.8").read_text().replace("\\-", "-")
    options = set(re.findall(r"--[a-z]+", run(BUILD / "sluiced", "--help").stdout))
    assert "--config" in options
    assert options <= set(re.findall(r"--[a-z]+", page))


def test_the_configuration_is_private_and_is_never_replaced(staged):
    configuration = staged / "etc/sluice/sluice.json"
    assert not configuration.stat().st_mode & stat.S_IRWXO
    configuration.write_text("mine")
    install(staged)
    assert configuration.read_text() == "mine"
