"""The errors that users see as one line."""

from collections.abc import Sequence
from typing import Literal

_MOST_LISTED = 10

Code = Literal[
    "unreadable",
    "several_frames",  # in a file that was read as one scan
    "no_face",
    "covered",
    "turned",
    "too_far",
    "too_near",
    "several_faces",  # in one frame
    "several_people",  # in frames that should show one person
    "mismatch",  # with the person who is enrolled under this name, or with the other frames
    "already_enrolled",  # under another name
    "other_model",  # made this embedding
]


class FacediError(Exception):
    """A problem with the user's input, described in one line."""


class ScanError(FacediError):
    """A scan that cannot be read or holds no usable face. `code` is for programs, and `cause` for people."""

    def __init__(
        self, cause: str, source: str = "", code: Code = "unreadable", refused: Sequence[ScanError] = ()
    ) -> None:
        super().__init__(f"{source}: {cause}" if source else cause)
        self.cause = cause
        self.source = source
        self.code = code
        self.refused = list(refused)  # each frame's own error, if no frame of a list would do

    def about(self, source: str) -> ScanError:
        """The same error, naming the file that it is about."""
        return ScanError(self.cause, source, self.code)


class ServerError(FacediError):
    """The model's server is busy, gone or changed. It says nothing about the scan."""


def listed(items: Sequence[str]) -> str:
    """The first few, for a one-line message."""
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def first_line(error: object) -> str:
    """A library's message, cut down to fit a one-line cause."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
