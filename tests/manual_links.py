#!/usr/bin/env python3
"""Every link of the manual leads to a file and a heading, and the README leads to every page."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them."""
    found = set()
    for heading in re.findall(r"^#+ (.*)", prose(page), flags=re.M):
        anchor = first = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{first}-{repeats}"
        found.add(anchor)
    return found


def links(page):
    for target in re.findall(r"(?:\]\(|src=\")([^)\"\s]+)", prose(page)):
        path, _, anchor = target.partition("#")
        if "://" not in path:
            yield (page.parent / path).resolve() if path else page, anchor


def faults():
    headings = {page: anchors(page) for page in [README, *PAGES]}
    for page in headings:
        for path, anchor in links(page):
            if not path.exists():
                yield f"{page.name}: there is no {path}"
            elif anchor and anchor not in headings.get(path, ()):
                yield f"{page.name}: {path.name} has no heading #{anchor}"
    for page in sorted(set(PAGES) - {path for path, _ in links(README)}):
        yield f"README.md does not link to {page.name}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
