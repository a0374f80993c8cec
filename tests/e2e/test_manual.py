"""The manual points only at what exists."""

import re

from harness import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_guarantee_names_a_test_that_exists():
    sources = [*ROOT.glob("tests/**/*.c"), *ROOT.glob("tests/**/*.py")]
    defined = {
        name for path in sources for name in re.findall(r"(?:def|void) (\w+)\(", path.read_text())
    }
    rows = re.findall(
        r"^\|.*\| (`.*`) \|$", (ROOT / "docs/guarantees.md").read_text(), re.MULTILINE
    )
    named = {name for row in rows for name in re.findall(r"\w+", row)}
    assert len(named) > 30 and named - defined == set()


def test_the_readmes_configuration_is_valid(sluice):
    daemon = sluice(start=False)
    daemon.config_path.write_text(
        re.search(r"```jsonc\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    )
    assert "is valid" in daemon.run("--check").stdout
