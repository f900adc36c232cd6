"""A CSV list of clips, with each one's ID, partner and overrides."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.body import PatientBody, filter_plausible_weight_kg, normalize_height_cm, parse_sex
from ..core.choices import ORIENTATIONS, PANE_NAMES, RULE_SETS, VOLUME_METHODS, assign_roles, get_primary
from ..core.study_label import StudyLabel
from ..io.file_types import get_clip_stem
from ..utils.csv_reader import CsvRow, read_csv_table
from ..utils.errors import InputError
from ..utils.files import to_absolute_path
from .request import AnalysisRequest, RecordingInput

_PREFIXES, _PIXEL_SIZE_COLUMNS = ("", "a2c_"), ("pixel_size", "pixel_size_x", "pixel_size_y")
_COLUMN_ALIASES = {
    "clip": ("path", "file", "filename", "input", "source", "a4c"),
    "id": ("clip id", "case id", "case"),
    "patient_code": (),
    "study": ("study id",),
    "height": ("height cm", "height m"),
    "weight": ("weight kg",),
    "sex": (),
    "a2c": ("two chamber", "a2c clip", "a2c path", "a2c file"),
    **{f"{prefix}{end}": (f"{prefix}{end} frame",) for prefix in _PREFIXES for end in ("ed", "es")},
    **{prefix + name: (f"{prefix}{name} mm",) for prefix in _PREFIXES for name in _PIXEL_SIZE_COLUMNS},
    **{f"{prefix}frame_rate": (f"{prefix}frame_rate hz", f"{prefix}fps") for prefix in _PREFIXES},
    **dict.fromkeys(("masks", "a2c_masks", "overrides", "a2c_overrides", "pane", "a2c_pane"), ()),
    **dict.fromkeys(("method", "rules", "orientation", "measure_anyway"), ()),
}
_EXPECTED_FORMATS = {"height": "in centimetres or metres", "weight": "in kilograms", "sex": "F, M, female or male"}
_TRUE_VALUES, _FALSE_VALUES = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0")


def read_clip_list(path: Path, defaults: AnalysisRequest) -> tuple[list[AnalysisRequest], list[str]]:
    """Return the requests, and messages on what was not used. An empty cell leaves the option of `defaults`."""
    table, requests = read_csv_table(path, _COLUMN_ALIASES, ["clip"]), []
    first_invalid_rows: dict[str, CsvRow] = {}
    for row in table.rows:
        body = _parse_body(row)
        for name, value in {"height": body.height_cm, "weight": body.weight_kg, "sex": body.sex}.items():
            if row.cells[name] and value is None:
                first_invalid_rows.setdefault(name, row)
        try:
            requests.append(replace(_parse_request(row, path.parent, defaults), body=body))
        except ValueError as error:
            raise InputError(f"{path.name}, line {row.line_number}: {error}.") from error
    if not requests:
        raise InputError(f"{path.name} lists no clips.")
    messages = [
        f"{name} is not used where it is not {_EXPECTED_FORMATS[name]}, as on line {row.line_number}, "
        f'which has "{row.cells[name]}".'
        for name, row in first_invalid_rows.items()
    ]
    if table.unused_headings:
        messages.insert(0, f"these columns mean nothing here, and are not used: {', '.join(table.unused_headings)}")
    return requests, [f"{path.name}: {message}" for message in messages]


def _parse_body(row: CsvRow) -> PatientBody:
    """Lists often code these in their own way, or mark them as missing. That is no reason to measure nothing."""

    def parse_number(column: str, *units: str) -> float:
        text = row.cells[column].lower()
        for unit in units:
            text = text.removesuffix(unit)
        try:
            return replace(row, cells={column: text.strip()}).parse_float(column) or 0
        except ValueError:
            return 0

    height_cm = normalize_height_cm(parse_number("height", "cm", "m"))
    return PatientBody(height_cm, filter_plausible_weight_kg(parse_number("weight", "kg")), parse_sex(row.cells["sex"]))


def _parse_request(row: CsvRow, directory: Path, defaults: AnalysisRequest) -> AnalysisRequest:
    cells = row.cells
    if row.parse_error or not cells["clip"]:
        raise ValueError(row.parse_error or "it names no clip")
    if not cells["a2c"] and (column := next((name for name in cells if name.startswith("a2c_") and cells[name]), None)):
        raise ValueError(f"{column} needs a2c with it")
    recordings = assign_roles(
        _parse_recording(row, directory, "", get_primary(defaults.recordings)),
        _parse_recording(row, directory, "a2c_", RecordingInput(directory)) if cells["a2c"] else None,
    )
    measure_anyway = _parse_choice(row, "measure_anyway", _TRUE_VALUES + _FALSE_VALUES)
    return replace(
        defaults,
        recordings=recordings,
        name=cells["id"] or get_clip_stem(get_primary(recordings).clip),
        id=cells["id"] or None,
        patient_code=cells["patient_code"] or None,
        study=StudyLabel("", cells["study"]) if cells["study"] else None,
        method=_parse_choice(row, "method", VOLUME_METHODS) or defaults.method,
        rules=_parse_choice(row, "rules", RULE_SETS) or defaults.rules,
        orientation=_parse_choice(row, "orientation", ORIENTATIONS) or defaults.orientation,
        measure_anyway=measure_anyway in _TRUE_VALUES if measure_anyway else defaults.measure_anyway,
    )


def _parse_recording(row: CsvRow, directory: Path, prefix: str, defaults: RecordingInput) -> RecordingInput:
    def parse_path(column: str) -> Path | None:
        # A list that was made on Windows may be run elsewhere.
        text = row.cells[column].strip('"').replace("\\", "/")
        return to_absolute_path(directory / Path(text).expanduser()) if text else None

    def require_both(first: str, second: str, values: tuple[Any, Any]) -> Any:
        if values.count(None) == 1:
            raise ValueError(f"{prefix}{first} and {prefix}{second} need each other")
        return None if None in values else values

    if row.cells[f"{prefix}overrides"] and not row.cells[f"{prefix}masks"]:
        raise ValueError(f"{prefix}overrides needs {prefix}masks with it")
    side, width, height = (row.parse_float(prefix + name) for name in _PIXEL_SIZE_COLUMNS)
    square_size = None if side is None else (side, side)
    pixel_size = require_both("pixel_size_x", "pixel_size_y", (width, height)) or square_size
    frame_rate = row.parse_float(f"{prefix}frame_rate")
    return RecordingInput(
        parse_path(prefix.rstrip("_") or "clip") or directory,
        parse_path(f"{prefix}masks"),
        parse_path(f"{prefix}overrides"),
        require_both("ed", "es", (row.parse_int(f"{prefix}ed"), row.parse_int(f"{prefix}es"))) or defaults.ed_es_frames,
        pixel_size or defaults.pixel_size_mm,
        defaults.frame_rate_hz if frame_rate is None else frame_rate,
        _parse_choice(row, f"{prefix}pane", PANE_NAMES) or defaults.pane,
    )


def _parse_choice(row: CsvRow, column: str, choices: Collection[str]) -> Any:
    value = row.cells[column].lower().replace(" ", "-")
    if value and value not in choices:
        raise ValueError(f'{column} is "{row.cells[column]}", and must be one of {", ".join(choices)}')
    return value or None
