"""What earlier releases saved differently in a Slicer scene. draft.py upgrades the drafts that a scene stores.

The still views are never saved, so their tags can change between releases.
"""

from typing import Any

from .findings import add_finding_codes

LEGACY_LAYOUT_ID = 5731
"""Up to release 0.3.0, a scene named this custom layout. Slicer shows no views for a layout that is not registered."""


def upgrade_verdict(document: list[Any] | None) -> list[Any] | None:
    """Return a pair's findings with their codes.

    Up to release 0.2.0 a pair was saved without a verdict. That stays None, which has the pair checked on opening.
    """
    return add_finding_codes(document)


def upgrade_review_link(document: dict[str, Any]) -> dict[str, Any]:
    """From release 0.3.0 to 0.4.1, a result with a single clip had the role "a4c"."""
    saved = document["saved"]
    return document | {"saved": {"single": saved["a4c"]}} if saved.keys() == {"a4c"} else document
