"""The manual's links resolve, its commands exist, and it has every public name."""

import re
from pathlib import Path

import pytest

import robustsat as rs
from robustsat.cli import robustsat as group

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def links(page):
    """The file and the anchor of each link within the project."""
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def listed_under(heading):
    """The names in the first column of the tables of one section of the reference."""
    section = prose(DOCS / "names.md").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`(\w+)[^`]*`", cell)}


@each_page
def test_links_resolve(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path)


@each_page
def test_commands_have_the_options_that_are_shown(page):
    text = page.read_text(encoding="utf-8")
    for name, rest in re.findall(r"(?:^|\$ |`|run: )robustsat ([a-z]+)\b([^`#\n]*)", text, re.M):
        if options := re.findall(r"(?<!\w)--[\w-]+", rest):
            parameters = group.get_command(None, name).params
            assert set(options) <= {o for p in parameters for o in p.opts + p.secondary_opts}


def test_the_index_has_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {path for path, _ in links(index)} == {index}


def test_the_reference_has_exactly_the_public_names():
    assert listed_under("`robustsat`") == set(rs.__all__)
    assert listed_under("`robustsat.theory`") == set(rs.theory.__all__)
    assert listed_under("Commands") == set(group.list_commands(None))


def test_the_changelog_has_this_release():
    assert f"\n## {rs.__version__}\n" in prose(ROOT / "CHANGELOG.md")
