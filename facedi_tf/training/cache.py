"""Names for cached work. A name is a digest of everything that went in, so a stale result is never reused."""

import hashlib

# Raise this with any change to what a cached stage computes.
_VERSION = 1


def digest(*inputs: object) -> str:
    return hashlib.sha256(repr((_VERSION, inputs)).encode()).hexdigest()[:16]
