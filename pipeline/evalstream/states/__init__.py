"""Mergeable summaries of rows.

A *state* is a container that merges: `Sums`, `Moments`, `Curve`, `Sketch` or `Sample`. A *summary* is a recipe that
fills one from a model's rows, such as "the outcomes at this threshold". Metrics name summaries, and equal summaries
are computed once.
"""
