"""The digest by which a file or a crop is known."""

import hashlib


def short_hash(data: bytes) -> str:
    """The first 20 hex digits of the SHA-256."""
    return hashlib.sha256(data).hexdigest()[:20]
