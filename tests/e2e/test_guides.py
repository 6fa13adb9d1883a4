"""Each guide's commands are run, and must print what the guide shows, but for numbers."""
import re
from pathlib import Path

import pytest

from lab.proxy import BINARY, ROOT

MARK = "@@@"


def steps_of(guide):
    """Each command, with its output."""
    blocks = re.findall(r"^```console\n(.*?)^```", guide, re.M | re.S)
    return [step.partition("\n")[::2] for block in blocks for step in re.split(r"^\$ ", block, flags=re.M)[1:]]


def play(lab, guide):
    # An origin that is down keeps its port from other tests, and yields it to a server that asks for it.
    ports = {shown: str(lab.origin(down=True).port) for shown in ("7387", "7388", "9001")}
    guide = re.sub("|".join(ports), lambda port: ports[port[0]], guide)
    for name, text in re.findall(r"`(\w+\.ini)`[^`]*```ini\n(.*?)```", guide, re.S):
        (lab.folder / name).write_text(text)
    script = "exec 2>&1; trap 'kill $(jobs -p) 2>/dev/null' EXIT\n" + "".join(
        f"{command}\necho {MARK}\n" for command, _ in steps_of(guide))
    output = lab.run("bash", "-c", script, env={
        "PATH": f"{Path(BINARY).resolve().parent}:{lab.env['PATH']}", "RETRYD_DNS_SERVERS": lab.dns.address,
        "RETRYD_PROXY_LISTEN": f"127.0.0.1:{ports['7387']}",
        "RETRYD_ADMIN_LISTEN": f"127.0.0.1:{ports['7388']}"}).stdout
    return output.split(f"{MARK}\n")[:-1]


def without_numbers(text):
    """Statuses and small counts stay."""
    return re.sub(r"\d{4}-\S+Z|\d+ ms|\d{4,}|^\d+ +", "N", text, flags=re.M)


@pytest.mark.parametrize("name", ["ci", "sidecar", "test-rig", "dev-box"])
def test_a_guide_shows_what_its_commands_print(lab, name):
    guide = (ROOT / f"docs/guides/{name}.md").read_text()
    shown = [without_numbers(output) for _, output in steps_of(guide)]
    assert any(shown) and [without_numbers(output) for output in play(lab, guide)] == shown


def test_every_link_of_the_manual_leads_somewhere():
    def anchors(page):
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                for heading in re.findall(r"^#+ (.*)", page.read_text(), re.M)}
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
