"""Every step from one version of a saved format to the next. A step changes what it is given, in place.

Each ``Format`` lists its own steps, oldest first. A step that has been released never changes.
"""

from __future__ import annotations

from typing import Any


def add_settings_to_export(manifest: dict[str, Any]) -> None:
    """Exported folder, 1 to 2: a judge carries its settings."""
    manifest["settings"] = {}
