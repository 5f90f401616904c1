"""Puts the Vega scripts, which reports draw with, into the wheel.

vl-convert takes two seconds and 84 MB to bundle them, so only the build needs it.
"""

import tempfile
from pathlib import Path
from typing import Any

import vl_convert
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NOTICE = (
    "/*! Vega, Vega-Lite and Vega-Embed: copyright University of Washington Interactive Data Lab, "
    "BSD 3-Clause licence (github.com/vega/vega/blob/main/LICENSE). D3: copyright Mike Bostock, ISC. */\n"
)


class VegaScripts(BuildHookInterface):
    """They go beside the metadata, where an editable install has them too."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        path = Path(self._folder.name, "vega.js")
        path.write_text(NOTICE + vl_convert.javascript_bundle(), encoding="utf-8")
        build_data["extra_metadata"][str(path)] = path.name

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
