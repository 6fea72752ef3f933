"""Results and saved states are passed around, and a URL can hold a password or a signature."""

import hashlib
import re


def sealed(text: str) -> str:
    """Return a URL without its user and password, and with a digest for its query, which may tell two files apart."""
    if "://" not in text:
        return text
    # A `?` with no `=` after it belongs to a glob, or is followed by a digest already.
    text = re.sub(r"(?<=\?)[^/\s]*=\S*", lambda query: hashlib.sha256(query[0].encode()).hexdigest()[:16], text)
    return re.sub(r":/{2,3}[^/?\s]*@", "://", text)


def sealed_part(path: str) -> str:
    """The same for the end of a URL."""
    return sealed(f"://{path}").removeprefix("://")
