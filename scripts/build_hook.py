"""Puts the dashboard, the migrations and the examples into a wheel."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # A checkout is used in place, and `make setup` builds its dashboard.
            return
        root = Path(self.root)
        # An sdist already holds the dashboard, and so does a Docker build, which has no frontend folder.
        if not (root / "PKG-INFO").exists() and (root / "frontend").is_dir():
            self._build_dashboard(root / "frontend")
        if self.target_name == "wheel":
            for name in ("migrations", "examples"):
                build_data["force_include"][name] = f"app/_{name}"

    def _build_dashboard(self, frontend: Path) -> None:
        if (npm := shutil.which("npm")) is None:
            self.app.display_warning("npm was not found, so this build has the API and the CLI but no dashboard.")
            return
        if not (frontend / "node_modules").is_dir():
            subprocess.run([npm, "ci", "--no-audit", "--no-fund"], cwd=frontend, check=True)
        subprocess.run([npm, "run", "build"], cwd=frontend, check=True)
