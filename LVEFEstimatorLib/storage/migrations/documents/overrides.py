"""Overrides lack `rules` in format version 1, and `body` up to release 0.3.0."""

from typing import Any


def migrate_overrides(record: dict[str, Any]) -> dict[str, Any]:
    """Return an overrides record of any release with the current keys."""
    return {"body": {}} | record | ({"rules": "ours"} if record.get("format_version") == 1 else {})
