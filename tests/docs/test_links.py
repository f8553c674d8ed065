import re
from urllib.parse import urlsplit

import pytest

from docs.manual import PAGES, anchors, inline
from support import ROOT


def links(page):
    """The file and the anchor of each link or picture within the repository."""
    for token in inline(page):
        address = urlsplit(token.attrs.get("href") or token.attrs.get("src") or "")
        if not address.scheme and (address.path or address.fragment):
            target = (ROOT / page).parent / address.path if address.path else ROOT / page
            yield target.resolve().relative_to(ROOT.resolve()).as_posix(), address.fragment


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_resolve(page):
    assert len(set(anchors(page))) == len(anchors(page)), "two headings share an anchor"
    for target, anchor in links(page):
        assert (ROOT / target).exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_leads_to_every_page():
    assert {target for target, _ in links("README.md")} >= set(PAGES) - {"README.md"}


def test_the_source_names_only_real_pages():
    for suffix in ("py", "j2", "toml", "v", "sv"):
        for folder in {path.parent for path in ROOT.glob("*/__init__.py")}:
            for path in folder.rglob(f"*.{suffix}"):
                assert set(re.findall(r"docs/[\w-]+\.md", path.read_text())) <= set(PAGES), path
