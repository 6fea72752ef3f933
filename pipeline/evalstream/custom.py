"""What a user's own metric is built from. docs/custom-metrics.md describes each name."""

from evalstream.metrics.binary import AtThreshold, InBins, OfProbabilities
from evalstream.metrics.curves import OfCurve, OfGroups
from evalstream.metrics.multiclass import ForEachClass, InTopBins, OfClassCounts, OfClassProbabilities, OfPairs, TopK
from evalstream.metrics.multilabel import OfLabelCounts, OfLabelErrors
from evalstream.metrics.ranking import AtK
from evalstream.metrics.registry import Options, metric
from evalstream.metrics.regression import OfErrors
from evalstream.metrics.text import OfCharacters, OfKinds, OfWords
from evalstream.states.base import Summary
from evalstream.states.sums import Sums
from evalstream.states.tables import CurveTable, Table

__all__ = [
    "AtK", "AtThreshold", "CurveTable", "ForEachClass", "InBins", "InTopBins", "OfCharacters",
    "OfClassCounts", "OfClassProbabilities", "OfCurve", "OfErrors", "OfGroups", "OfKinds", "OfLabelCounts",
    "OfLabelErrors", "OfPairs", "OfProbabilities", "OfWords", "Options", "Summary", "Sums", "Table", "TopK", "metric",
]  # fmt: skip
