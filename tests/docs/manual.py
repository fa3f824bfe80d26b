"""The README and the docs, taken apart."""

import re
import shlex

from support import ROOT

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
_FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    found = _FENCED.findall(PAGES[page].read_text("utf-8"))
    return [text for language, text in found if language in languages]


def prose(page):
    return _FENCED.sub("", PAGES[page].read_text("utf-8"))


def commands(page, program):
    """The arguments of each call of `program` in the page's blocks."""
    lines = "".join(blocks(page, "", "bash")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith(f"{program} ")]


def mentions(page, program):
    """The same, with calls in running text and those behind `docker compose exec`."""
    texts = [*re.findall(r"`([^`]+)`", prose(page)), *"".join(blocks(page, "", "bash")).splitlines()]
    calls = (re.search(rf"(?:^| station ){program} (.*)", text) for text in texts)
    return [shlex.split(call[1].rstrip("\\"), comments=True) for call in calls if call]
