"""The Jinja environment, with the functions and filters that the templates call."""

import base64
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from jinja2 import DictLoader, Environment, StrictUndefined
from markupsafe import Markup

from ...core.ef_classes import round_half_up
from ...core.provenance import APICAL_VIEWS
from ...export import file_names
from ...storage.current_results import ResultRow, sort_by_review_priority
from ...storage.schema import MeasurementRecord, ResultRecord
from ...utils.version import __version__
from ..methods_text import format_count
from .curve import build_curve_plot

_TEMPLATES_DIRECTORY = Path(__file__).parent / "templates"
# From the start of an absolute path to the last separator, since a directory's name may hold any character.
_DIRECTORY_PATH_PATTERN = re.compile(r"(?<![\w.])(/|\\\\|[A-Za-z]:[/\\]).*[/\\]", re.DOTALL)


@cache
def create_environment() -> Environment:
    sources = {path.name: path.read_text(encoding="utf-8") for path in _TEMPLATES_DIRECTORY.glob("*.*")}
    # Macros lose their line breaks and indentation, because the style sheet's `:empty` counts white space as content.
    macros = {name: re.sub(r"\n *", "", text) for name, text in sources.items() if name.endswith(".jinja")}
    environment = Environment(loader=DictLoader(sources | macros), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"counted": format_count, "half_up": round_half_up, "no_directories": _strip_directories}
    environment.filters |= {"review_order": sort_by_review_priority, "number": _format_number}
    environment.globals |= {
        "APICAL_VIEWS": APICAL_VIEWS,
        "file_names": file_names,
        "version": __version__,
        "style": Markup(sources["report.css"]),
        "script": Markup(sources["report.js"]),
        "script_sha256": base64.b64encode(hashlib.sha256(sources["report.js"].encode()).digest()).decode(),
        "build_curve_plot": build_curve_plot,
        "build_unique_titles": _build_unique_titles,
        "drop_shared_findings": _drop_shared_findings,
        "encode_file": lambda path: base64.b64encode(path.read_bytes()).decode(),
        "group_rejected_rows": _group_rejected_rows,
    }
    return environment


def _format_number(value: float | None, pattern: str) -> str:
    return "" if value is None else pattern.format(value)


def _strip_directories(message: str) -> str:
    """Directories are often named after patients, and the report is made to be shared."""
    return _DIRECTORY_PATH_PATTERN.sub("", message)


def _build_unique_titles(rows: Sequence[ResultRow]) -> dict[Path, str]:
    """Map each row's directory to its title, or to its name if titles repeat: every series may have an IM000001."""
    counts, results = Counter(row.result.title for row in rows), (row.result for row in rows)
    return {item.directory: item.title if counts[item.title] == 1 else item.directory.name for item in results}


def _drop_shared_findings(clip: ResultRecord, study: ResultRecord) -> MeasurementRecord:
    """Return the clip's measurement without the findings that its study already lists."""
    codes = {finding.code for finding in study.measurement.findings}
    return MeasurementRecord(findings=tuple(item for item in clip.measurement.findings if item.code not in codes))


def _group_rejected_rows(rows: Iterable[ResultRow]) -> list[list[ResultRow]]:
    """Group the rows that would be rendered identically but for their names, since they would fill pages."""
    groups = defaultdict(list)
    for row in rows:
        findings = ((item.severity, _strip_directories(item.text)) for item in row.record.measurement.findings)
        groups[row.record.segmentation.view, row.remark, row.record.visual_estimate, *findings].append(row)
    return list(groups.values())
