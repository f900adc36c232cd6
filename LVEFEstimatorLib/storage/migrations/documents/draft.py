"""The record of a draft in a Slicer scene.

Version 1 holds only the cavity, and is still written for such a draft, so that every release can open it. Version 2
adds `structures`. Release 0.2.0 could leave carried frames whose source had been undone. Restoring them here would
change the stored numbers, so they stay until the user reverts a frame.
"""

from collections.abc import Mapping
from typing import Any

from .findings import add_finding_codes


def upgrade_draft_record(record: Mapping[str, Any]) -> dict[str, Any]:
    return {"structures": {}, **record, "provenance": add_finding_codes(record["provenance"])}
