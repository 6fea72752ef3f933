"""Text metrics."""

from evalstream.metrics.registry import NOT_NEGATIVE, SHARE, Options, metric
from evalstream.states.base import Summary
from evalstream.states.tables import Table
from evalstream.states.text import EditKinds, EditRates, EditTotals
from evalstream_kernels.arrays import Array

_NO_WORDS = "all references are empty"


class OfWords(Options):
    def summary(self) -> Summary:
        return EditTotals("words")


class OfCharacters(Options):
    def summary(self) -> Summary:
        return EditTotals("characters")


class OfKinds(Options):
    def summary(self) -> Summary:
        return EditKinds()


class AsStored(Options):
    normalized: bool = False

    def summary(self) -> Summary:
        return EditRates() if self.normalized else EditTotals("code_points")


@metric("text", OfWords, better="lower", limits=NOT_NEGATIVE, undefined=_NO_WORDS)
def wer(t: Table) -> Array:
    """Word error rate: all edits of words over all words of the references. It can pass 1."""
    return t.distance / t.length


@metric("text", OfCharacters, better="lower", limits=NOT_NEGATIVE, undefined=_NO_WORDS)
def cer(t: Table) -> Array:
    """Character error rate: the same for the code points of the words joined by single spaces."""
    return t.distance / t.length


@metric("text", OfKinds, better="lower", limits=NOT_NEGATIVE)
def substitutions(t: Table) -> Array:
    """Words of the references that are replaced."""
    return t.substitutions


@metric("text", OfKinds, better="lower", limits=NOT_NEGATIVE)
def deletions(t: Table) -> Array:
    """Words of the references that are left out."""
    return t.deletions


@metric("text", OfKinds, better="lower", limits=NOT_NEGATIVE)
def insertions(t: Table) -> Array:
    """Words that are added."""
    return t.insertions


@metric("text", OfWords, better="lower", limits=SHARE, trials=lambda t: t.mass)
def sentence_error_rate(t: Table) -> Array:
    """The share of rows with any word wrong."""
    return t.wrong / t.mass


@metric("text", AsStored, better="lower", limits=NOT_NEGATIVE)
def edit_distance(t: Table) -> Array:
    """The mean Levenshtein distance of tokens or code points; `normalized` divides each by its reference's length."""
    return t.distance / t.mass
