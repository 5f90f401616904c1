"""The manual as a site: `sphinx-build -W -c docs/site . site`, from the repository's root.

The pages stay plain Markdown. The README is the home page, and its tables of pages are the navigation.
"""

import re
import shutil
import sys
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

sys.path.insert(0, str(Path(__file__).parent))

project = "respvirus"
author = project_copyright = "The respvirus authors"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "tutorials"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**.md"]
exclude_patterns = [".*", "site", "results*"]  # not even searched
nitpicky = True

myst_heading_anchors = 4
highlight_language = "none"
default_role = "code"  # `name` in a docstring
smartquotes = False  # or else --resume would become a dash

autodoc_default_options = {
    "members": True,
    "member-order": "bysource",
    "exclude-members": "model_config, model_post_init",
}
autodoc_typehints = "none"
autodoc_preserve_defaults = True
napoleon_use_ivar, napoleon_attr_annotations = True, False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_copy_source = False
html_static_path, html_css_files = ["static"], ["wide.css"]


def _add_navigation(_: Sphinx, page: str, source: list[str]) -> None:
    """A section of the sidebar for each `###` heading under the README's "Manual", with its pages."""
    if page == root_doc:
        manual = source[0].partition("\n## Manual\n")[2].partition("\n## ")[0]
        for section in manual.split("\n### ")[1:]:
            links = re.findall(r"^\| \[([^]]+)\]\(([^)]+)\.md\)", section, re.MULTILINE)
            entries = "".join(f"{title} <{path}>\n" for title, path in links)
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {section.splitlines()[0]}\n\n{entries}```\n"


def _show_defaults(_: Sphinx, what: str, name: str, value: Any, *rest: Any) -> tuple[str, None] | None:
    """pydantic builds these classes on first use, and until then they have no signature."""
    if what == "class" and hasattr(value, "model_fields"):
        keys = [
            key if own.is_required() else f"{key}={'...' if own.default_factory else repr(own.default)}"
            for key, own in value.model_fields.items()
            if key != "type"
        ]
        return f"(*, {', '.join(keys)})", None
    return None


def _keep_as_prose(_: Sphinx, what: str, name: str, value: Any, options: Any, lines: list[str]) -> None:
    """Bars would mark a substitution, and the words before a property's first colon its type."""
    lines[:] = [re.sub(r"(`[^`]*`)|\|", lambda found: found[1] or r"\|", line) for line in lines]
    if lines and what in ("property", "attribute"):
        lines[:0] = [".. An unseen first line.", ""]


def _add_index(app: Sphinx, error: Exception | None) -> None:
    if not error and (home := app.outdir / "README.html").exists():
        shutil.copy(home, app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", _add_navigation)
    app.connect("autodoc-process-signature", _show_defaults)
    app.connect("autodoc-process-docstring", _keep_as_prose, priority=100)  # before napoleon
    app.connect("build-finished", _add_index)
