"""Saved states are passed around, and a URL can hold a password before its host or a signature in its query."""

import hashlib
import re

from evalstream.sources.contract import Input


def sealed(path: str) -> str:
    """Return a URL without its user and password, and with a digest for its query, which may tell two files apart."""
    return _digested(re.sub(r":/{2,3}[^/?]*@", "://", path)) if "://" in path else path


def sealed_input(one: Input) -> Input:
    return one._replace(path=sealed(one.path), name=_digested(one.name)) if "://" in one.path else one


def _digested(text: str) -> str:
    """A `?` with no `=` after it belongs to a glob, or is followed by a digest already."""
    return re.sub(r"(?<=\?)[^/]*=.*", lambda query: hashlib.sha256(query[0].encode()).hexdigest()[:16], text)
