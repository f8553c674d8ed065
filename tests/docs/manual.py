"""The manual's pages, read as blocks, links and code spans. CONTRIBUTING.md has the marks."""

import re
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt

from support import ROOT

PAGES = ["README.md", "CONTRIBUTING.md"]
PAGES += sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str
    saved_as: str
    mark: str
    """The comment just before it."""
    output: list[str]
    """The lines of a `text` block just after it."""

    @property
    def runs(self):
        return self.language in ("sh", "python") and not self.mark.startswith("not run: ")


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text("utf-8"))


def inline(page):
    return [child for token in tokens(page) for child in token.children or ()]


def blocks(page):
    found = tokens(page)
    for before, token, after in zip([None, *found], found, [*found[1:], None], strict=False):
        if token.type not in ("fence", "code_block"):
            continue
        language, _, saved_as = token.info.partition(" ")
        if language == "text" and before.info in ("sh", "python"):
            continue
        mark = before.type == "html_block" and re.fullmatch(r"<!-- (.+) -->\s*", before.content)
        yield Block(
            place=f"{page}:{token.map[0] + 1}",
            language=language,
            text=token.content,
            saved_as=saved_as,
            mark=mark[1] if mark else "",
            output=after.content.splitlines() if after and after.info == "text" else [],
        )


def anchors(page):
    """The anchors that GitHub gives the page's headings."""
    found, names = tokens(page), []
    for at, token in enumerate(found):
        if token.type == "heading_open":
            title = "".join(child.content for child in found[at + 1].children)
            names.append(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-"))
    return names
