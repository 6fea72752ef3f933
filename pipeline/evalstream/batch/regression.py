"""Regression rows: two finite numbers."""

from evalstream.batch.rows import Rows
from evalstream.lazy import lazy
from evalstream_kernels.arrays import Array, as_float64


class RegressionRows(Rows):
    @lazy
    def label(self) -> Array:
        return self.batch.numbers(self.label_field[0])

    @lazy
    def prediction(self) -> Array:
        return self.batch.numbers(self.field[0])

    def explain(self) -> None:
        super().explain()
        for field, values in ((self.label_field, self.label), (self.field, self.prediction)):
            self.batch.refuse_any(~self.xp.isfinite(values), field, "is not a finite number.")

    def loss(self) -> Array:
        """The absolute error."""
        return abs(as_float64(self.prediction) - as_float64(self.label))
