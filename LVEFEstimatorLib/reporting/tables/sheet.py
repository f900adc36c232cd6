"""A table as the user left it, and the merging of new rows into it. Imports nothing heavy.

Only the order of the lines and the user's cells are taken from the file.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Self, get_args

from ...core.finding_catalogue import Status
from ...storage.migrations.tables import list_later_columns, list_legacy_filled_columns
from ...utils.atomic_write import write_atomically
from ...utils.csv_reader import normalize_numeric_id, read_raw_csv
from ...utils.csv_writer import format_csv_cell, write_csv
from ...utils.errors import InputError

type Cells = dict[str, str]
"""One line's cells in the generated columns, by column name."""

CLIP_KEY_COLUMN, FILLED_COLUMN = "clip_key", "filled_columns"
"""Which clip a line describes, and which of its editable cells are generated. Both move with a sorted line."""


@dataclass(frozen=True, kw_only=True)
class TableFormat:
    columns: tuple[str, ...]
    signature_columns: tuple[str, ...]
    min_signature_count: int = 1
    """A file with fewer of `signature_columns` is another program's."""
    foreign_message: str = "{path} is another program's."
    match_rules: tuple[str, ...] = ()
    """In order of precedence, the columns by which a row finds its line. `~` ignores how a number is formatted."""
    editable_columns: tuple[str, ...] = ()
    """What the user types here stays for as long as no value is generated for that cell."""
    label_columns: tuple[str, ...] = ()
    """These stay on a line whose result is gone. Every generated line has a value in the first."""


@dataclass(frozen=True)
class Sheet:
    path: Path
    table_format: TableFormat
    headings: list[str]
    lines: list[list[str]]
    column_indices: Mapping[str, int]
    """The positions of the generated columns. All others are the user's, whatever their headings."""
    added_columns: Collection[str]
    """The generated columns that the file lacked."""

    @classmethod
    def read(cls, path: Path, table_format: TableFormat, optional_columns: Collection[str] = ()) -> Self:
        """Raise InputError if the file is another program's. `optional_columns` are not added if it lacks them."""
        headings, lines = _read_cells(path, table_format)
        headings += [""] * (max(map(len, lines), default=0) - len(headings))
        present_columns = set(headings).difference(list_later_columns(path.name, headings))
        columns = [name for name in table_format.columns if name in present_columns or name not in optional_columns]
        added_columns = [name for name in columns if name not in present_columns]
        defaults = [list_legacy_filled_columns(path.name) * (name == FILLED_COLUMN) for name in added_columns]
        lines = [[*line, *[""] * (len(headings) - len(line)), *map(" ".join, defaults)] for line in lines]
        headings += added_columns
        indices = {name: _find_column_index(name, columns, headings) for name in columns}
        return cls(path, table_format, headings, lines, indices, added_columns)

    @property
    def is_new(self) -> bool:
        return len(self.added_columns) == len(self.headings)

    @property
    def has_user_columns(self) -> bool:
        return len(self.headings) > len(self.column_indices)

    def match_rows(self, aliases: Sequence[Sequence[Cells]]) -> dict[int, int]:
        """Map row indices to line indices. `aliases` holds, for each row, the labels that its line may have."""
        line_cells, line_indices = list(map(self.get_cells, self.lines)), dict[int, int]()
        for rule in self.table_format.match_rules:
            free_lines, taken_indices = defaultdict(list), set(line_indices.values())
            for line_index, cells in enumerate(line_cells):
                if line_index not in taken_indices and (key := _build_match_key(cells, rule))[-1]:
                    free_lines[key].append(line_index)
            for row_index, row_aliases in enumerate(aliases):
                for alias in row_aliases if row_index not in line_indices else ():
                    candidates = free_lines[_build_match_key(alias, rule)]
                    if matches := [index for index in candidates if _may_be_same_clip(line_cells[index], alias)]:
                        line_indices[row_index] = matches[0]
                        candidates.remove(matches[0])
                        break
        return line_indices

    def write(self, rows: Sequence[Cells], line_indices: Mapping[int, int], last_count: int = 0) -> None:
        """Write each row into its line. The rows without a line follow, and then the final `last_count` rows."""
        fixed_count = len(rows) - last_count
        row_indices = {line_index: row_index for row_index, line_index in line_indices.items()}
        used_labels = {(name, cells[name]) for cells in rows for name in self.table_format.label_columns}
        lines = []
        for line_index, line in enumerate(self.lines):
            if (row_index := row_indices.get(line_index)) is None:
                lines.append(self._clear_orphaned_line(line, used_labels))
            elif row_index < fixed_count:
                lines.append(self._merge_line(line, rows[row_index]))
        for row_index, cells in enumerate(rows):
            if row_index not in line_indices:
                lines.append(self._merge_line([""] * len(self.headings), cells))
            elif row_index >= fixed_count:
                lines.append(self._merge_line(self.lines[line_indices[row_index]], cells))
        with write_atomically(self.path) as partial_path:
            write_csv(partial_path, self.headings, filter(any, lines))

    def get_cells(self, line: Sequence[str]) -> Cells:
        return defaultdict(str, {name: line[index].strip() for name, index in self.column_indices.items()})

    def _merge_line(self, line: Sequence[str], cells: Cells) -> list[str]:
        """Replace the generated cells by `cells`, and keep what the user has typed."""
        old_cells, editable_columns = self.get_cells(line), self.table_format.editable_columns
        typed_columns = set(editable_columns).difference(old_cells[FILLED_COLUMN].split())
        cells = cells | {FILLED_COLUMN: " ".join(name for name in editable_columns if cells.get(name))}
        merged_line = list(line)
        for name, index in self.column_indices.items():
            if cells.get(name) or name not in (*typed_columns, CLIP_KEY_COLUMN):
                merged_line[index] = cells.get(name, "")
        return merged_line

    def _clear_orphaned_line(self, line: list[str], used_labels: Collection[tuple[str, str]]) -> list[str]:
        """Remove the values of a result that is gone, or the entire line if the user has typed nothing into it."""
        cells, label_columns = self.get_cells(line), self.table_format.label_columns
        if not (label_columns and cells[label_columns[0]] and cells["status"] in get_args(Status.__value__)):
            return line
        cleared_line = self._merge_line(line, {})
        # Without a clip key, the editable cells may have been generated before they were marked as such.
        typed_columns = self.table_format.editable_columns if cells[CLIP_KEY_COLUMN] else ()
        generated_indices = {index for name, index in self.column_indices.items() if name not in typed_columns}
        if not any(text for index, text in enumerate(cleared_line) if index not in generated_indices):
            return []
        labels = {name: cells[name] for name in label_columns if cells[name]}
        # A label that now stands for another clip would join the user's cells to that clip in an analysis.
        if cells[CLIP_KEY_COLUMN] and any(label in used_labels for label in labels.items()):
            remark = f"Your cells are kept for a result that is no longer listed: {', '.join(labels.values())}."
            labels = {name: text for name, text in labels.items() if (name, text) not in used_labels}
            labels["row_remark"] = remark
        for name, text in labels.items():
            cleared_line[self.column_indices[name]] = text
        return cleared_line


def format_cells(values: Mapping[str, object]) -> Cells:
    return {name: format_csv_cell(value) for name, value in values.items()}


def _read_cells(path: Path, table_format: TableFormat) -> tuple[list[str], list[list[str]]]:
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return [], []
    message = table_format.foreign_message.format(path=path)
    try:
        headings, lines = read_raw_csv(path, table_format.columns)
    except InputError as error:
        raise InputError(f"{message} {error}") from error
    if len(set(headings).intersection(table_format.signature_columns)) < table_format.min_signature_count:
        raise InputError(message)
    return headings, lines


def _find_column_index(name: str, columns: Sequence[str], headings: Sequence[str]) -> int:
    """Of equal headings, select the one that most generated columns follow in order, or else that most precede."""

    def count_equal(expected: Iterable[str], actual: Iterable[str]) -> int:
        return len(list(takewhile(bool, map(eq, expected, actual))))

    def count_neighbours(index: int) -> tuple[int, int]:
        start = columns.index(name)
        return count_equal(columns[start:], headings[index:]), count_equal(columns[start::-1], headings[index::-1])

    return max((index for index, heading in enumerate(headings) if heading == name), key=count_neighbours)


def _build_match_key(cells: Cells, rule: str) -> tuple[str, ...]:
    return tuple(normalize_numeric_id(cells[name[1:]]) if name[0] == "~" else cells[name] for name in rule.split())


def _may_be_same_clip(first: Cells, second: Cells) -> bool:
    return len({first.get(CLIP_KEY_COLUMN), second.get(CLIP_KEY_COLUMN)} - {None, ""}) < 2
