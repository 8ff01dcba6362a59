"""The manual's first programs run, and its pages lead to one another."""

import os
import re
import runpy
import sys

import tutorial
from deployment import ROOT, run

PAGES = sorted(ROOT.glob("docs/**/*.md"))


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """The file and the anchor of each link within the repository."""
    found = re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub("`[^`\n]*`", "", prose(page))
    )
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in found]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_tutorial_runs(tmp_path):
    tutorial.follow(tmp_path, os.environ)


def test_the_readmes_program_runs():
    (program,) = [
        code for kind, code in tutorial.blocks((ROOT / "README.md").read_text()) if kind == "python"
    ]
    assert run(sys.executable, "-c", program) == "(20000, 2)\n"


def test_the_readme_links_every_page():
    assert set(PAGES) - {file for file, _ in links(ROOT / "README.md")} == set()


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_page_of_job_operations_is_current():
    tool = runpy.run_path(ROOT / "tools/job_operations.py")
    assert tool["PAGE"].read_text() == tool["page"](), "run tools/job_operations.py"
