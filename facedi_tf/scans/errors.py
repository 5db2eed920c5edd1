"""The errors that users see as one line."""


class FacediError(Exception):
    """A problem with the user's input, described in one line."""


class ScanError(FacediError):
    """A scan that cannot be read or holds no usable face."""

    def __init__(self, cause: str, source: str = "") -> None:
        super().__init__(f"{source}: {cause}" if source else cause)
        self.cause = cause
        self.source = source


def first_line(error: object) -> str:
    """A library's message, cut down to fit a one-line cause."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
