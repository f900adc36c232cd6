"""Converting dataclasses to and from JSON documents. msgspec is imported on first use, so that the panel can start."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, Self

import numpy as np

from ..utils.errors import InputError

# The fields whose stored keys differ from their names; msgspec cannot rename a dataclass's field. Each mapping applies
# to the objects that have all of its keys.
_KEYS_BY_FIELD = ({"severity": "status", "message": "sentence"}, {"two_chamber_log_odds": "two_chamber"})
_FIELDS_BY_KEY = tuple({key: name for name, key in keys.items()} for keys in _KEYS_BY_FIELD)


class Storable:
    """A dataclass that is stored as a JSON object."""

    def to_record(self) -> dict[str, Any]:
        return encode_record(self)

    @classmethod
    def from_record(cls, record: object) -> Self:
        return decode_record(record, cls)


def encode_record(value: object) -> Any:
    """Convert `value` to JSON's types."""
    import msgspec

    document = _build_document(value, _KEYS_BY_FIELD)
    return msgspec.to_builtins(document, str_keys=True, enc_hook=lambda array: array.tolist())


def decode_record[Value](record: object, value_type: type[Value]) -> Value:
    """Validate and convert a JSON document. A missing key gets its field's default, and an unknown key is ignored."""
    import msgspec

    try:
        document = _build_document(record, _FIELDS_BY_KEY)
        return msgspec.convert(document, value_type, str_keys=True, dec_hook=lambda _, items: np.array(items, float))
    except msgspec.ValidationError as error:
        raise create_damaged_record_error(value_type, str(error)) from error


def create_damaged_record_error(value_type: type, cause: str) -> InputError:
    return InputError(
        f"The saved {value_type.__name__} record is damaged ({cause}). Restore its file, or analyse the clip again."
    )


def _build_document(value: Any, renamings: Sequence[Mapping[str, str]]) -> Any:
    """Convert the containers in `value` to lists and dicts, and rename their keys."""
    # Most values are scalars, for which the other type tests would take most of the time of loading a result.
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, list | tuple | frozenset):
        return [_build_document(item, renamings) for item in (sorted(value) if isinstance(value, frozenset) else value)]
    if not isinstance(value, dict) and is_dataclass(value):
        # msgspec would omit each field that it had left at its default when it decoded the dataclass.
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if not isinstance(value, Mapping):
        return value
    names = next((names for names in renamings if names.keys() <= value.keys()), {})
    return {names.get(key, key): _build_document(item, renamings) for key, item in value.items()}
