"""Does what docs/adopting.md says, with its own configuration and commands."""

import json
import os
import re

from harness import BUILD, ROOT, run


def blocks(language):
    guide = (ROOT / "docs/adopting.md").read_text()
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", guide, re.MULTILINE | re.DOTALL)
    return [text for name, text in fenced if name == language]


def without_times(text):
    return re.sub(r"\d{4}-[\dT:-]+Z", "TIME", text)


def test_the_guide_leads_from_shadow_to_enforcing(sluice, upstream):
    config = json.loads(blocks("json")[0])
    del config["listen"], config["upstream"]
    daemon = sluice(config)
    script = "".join(blocks("sh")).replace("127.0.0.1:8080", daemon.address)
    output = run(
        *["bash", "-euo", "pipefail", "-c", f"cd {daemon.folder}\n{script}"],
        environment={"PATH": f"{BUILD}:{os.environ['PATH']}"},
    ).stdout

    assert re.search(r"account +acme, on the plan pro", output)
    assert without_times(blocks("")[0]) in without_times(output)
    assert len(upstream.requests) == 8
    strangers = [daemon.post("/v1/links", key="stranger").status for _ in range(6)]
    assert strangers == [200] * 5 + [429]
    assert daemon.post("/v1/links", key="globex-secret").headers["X-RateLimit-Limit"] == "50"
