"""Upgrading the result.json of releases 0.1.0 to 0.4.1, which stored messages in place of findings."""

from typing import Any

from ...core.finding_catalogue import FindingCode
from ...core.records import encode_record
from .documents.findings import add_finding_codes, classify_message, parse_legacy_verdict
from .documents.view_summary import migrate_view_summary

_UNREDACTED_RELEASES = ("0.1.0", "0.2.0")
_VIEW_NAMES_BY_CODE = {FindingCode.NOT_APICAL: "other", FindingCode.THREE_CHAMBER_VIEW: "a3c"}
_REJECTION_CODES = {"error": FindingCode.INPUT_ERROR, "withheld": FindingCode.UNSUPPORTED_IMAGE}


def migrate_record(document: dict[str, Any]) -> dict[str, Any]:
    """Return `document` in the current format."""
    if document.get("findings") is not None:
        return document
    document = add_finding_codes(document)
    views = [document[role] for role in ("a4c", "a2c") if document.get(role)]
    _assign_run_checksums(document, views or [document])
    if views and document.get("verdict") is None:
        document["verdict"] = encode_record(parse_legacy_verdict(document["reasons"]))
    for view in (document, *views):
        view["provenance"] = migrate_provenance(view.get("provenance"))
        view["view"] = view.get("view") or (view["provenance"] or {}).get("view")
        view["findings"] = _convert_messages(view)
        view["plane"] = migrate_view_summary(view)
        view["file_checksums"] = view.get("mask_files")
        view["has_redacted_images"] = view["software_version"] not in _UNREDACTED_RELEASES
    return document


def _convert_messages(view: dict[str, Any]) -> list[dict[str, Any]]:
    status, reasons, notes = view["status"], view["reasons"], view["notes"]
    if not (isinstance(reasons, list) and isinstance(notes, list)) or (status != "ok" and not reasons):
        raise ValueError("The status has no reasons.")
    rejection_code = None if view.get("size") else _REJECTION_CODES.get(status)
    return [
        {"code": (rejection_code or classify_message(message)).value, "status": severity, "sentence": message}
        for severity, messages in ((status, reasons), ("ok", notes))
        for message in messages
    ]


def _assign_run_checksums(document: dict[str, Any], views: list[dict[str, Any]]) -> None:
    """Release 0.2.0 kept one list for all of a run's files, which is unambiguous if each view is one file."""
    checksums = (document.get("run") or {}).get("inputs_sha256") or []
    if not document.get("source_sha256") and len(checksums) == len(views):
        for view, checksum in zip((document, *views), (checksums[0], *checksums), strict=True):
            view["source_sha256"] = [checksum]


def migrate_provenance(provenance: Any) -> Any:
    """Release 0.2.0 stored the log-odds of a two-chamber view, but no view name. Later releases copied that gap."""
    provenance = add_finding_codes(provenance)
    if isinstance(provenance, dict) and not provenance.get("view") and isinstance(provenance.get("two_chamber"), float):
        codes = {finding["code"] for finding in provenance["findings"]}
        names = [name for code, name in _VIEW_NAMES_BY_CODE.items() if code.value in codes]
        if log_odds := provenance["two_chamber"]:
            provenance["view"] = [*names, "a2c" if log_odds > 0 else "a4c"][0]
    return provenance
