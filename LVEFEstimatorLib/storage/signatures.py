"""Who made a revision, and when. Imports nothing heavy."""

import getpass
from dataclasses import dataclass
from datetime import datetime

# The readers that are not people.
MODEL_READER, IMPORTED_MASKS_READER, EXTERNAL_PROGRAM_READER = "model", "given masks", "another program"


@dataclass(frozen=True)
class RevisionSignature:
    reader: str | None = None
    time: str | None = None
    """In ISO 8601. `reader` and `time` are None if they are unknown."""
    session_id: str | None = None
    """Shared by the saves that one reader makes while a clip stays open. They count as one revision."""
    number: int = 0

    @property
    def timestamp_s(self) -> float:
        """The POSIX time, or 0 if it is unknown."""
        return datetime.fromisoformat(self.time).timestamp() if self.time else 0


def create_signature(reader: str | None = None, session_id: str | None = None) -> RevisionSignature:
    """Sign with the current time. `reader` defaults to the login name."""
    time = datetime.now().astimezone().isoformat(timespec="milliseconds")
    return RevisionSignature(reader or get_login_name(), time, session_id)


def get_login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):  # As in a container whose user has no name.
        return "unnamed"
