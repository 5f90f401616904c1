"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(
        r"^```(python|toml)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def is_in_todays_manual(old):
    """Whether one of today's pages has all of its examples, in order, so that they run there."""
    todays = (iter(blocks(page)) for page in PAGES)
    return any(all(block in remaining for block in blocks(old)) for remaining in todays)


# The examples of commit 4036c0d must keep running as they stood.
CHANGED = [
    page for page in sorted(ROOT.glob("tests/compatibility/manual/*")) if not is_in_todays_manual(page)
]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES + CHANGED if "python" in dict(blocks(page))], ids=lambda page: page.name
)
def test_examples(page, tmp_path, request):
    if page.stem == "forecast":
        request.getfixturevalue("small_forecaster")
    script = []
    for language, text in blocks(page):
        if name := re.match(r"# (\S+\.(?:toml|py))\n", text):
            (tmp_path / name[1]).write_text(text, encoding="utf-8")
        elif language == "python":
            script.append(text)
    (tmp_path / "examples.py").write_text("\n".join(script), encoding="utf-8")
    done = subprocess.run([sys.executable, "examples.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
