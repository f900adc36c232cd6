"""Up to release 0.4.1, `plane` lacked the values that its view's record holds too."""

from collections.abc import Mapping
from typing import Any

from .findings import add_finding_codes


def migrate_view_summary(view_record: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the `plane` of one view's result.json object, with all the keys of a ViewSummary."""
    plane: dict[str, Any] | None = view_record.get("plane")
    if not plane or "findings" in plane:
        return plane
    messages = ((view_record["status"], view_record["reasons"]), ("ok", view_record["notes"]))
    findings = [{"status": status, "sentence": text} for status, texts in messages for text in texts]
    return plane | {
        **{key: view_record[key] for key in ("ef_percent", "heart_rate_bpm", "endocardial_strain_percent")},
        "two_chamber": (view_record.get("provenance") or {}).get("two_chamber"),
        "body": view_record.get("body") or {},
        "findings": add_finding_codes(findings),
    }
