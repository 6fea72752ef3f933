"""From a merged state to values, intervals, comparisons and verdicts."""
