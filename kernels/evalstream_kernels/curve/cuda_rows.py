"""A batch of rows as the arguments that its kernels share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evalstream_kernels.arrays import Array, BadValueError, BinaryLabels, Groups
from evalstream_kernels.curve.keys import Packing, key_type
from evalstream_kernels.curve.reshape import BAD_LABEL
from evalstream_kernels.launch import NULL


@dataclass(frozen=True, slots=True)
class Rows:
    score: Array
    labels: BinaryLabels
    groups: Groups
    packing: Packing
    bad_label: Array
    """A zeroed uint32 [1] that the kernel which reads the labels may set."""

    @property
    def coding(self) -> tuple[Any, ...]:
        """The arguments gap, base and code_bits."""
        key = key_type(self.score.dtype).type
        return key(self.packing.gap), key(self.packing.base), np.int32(self.packing.code_bits)

    @property
    def cells(self) -> tuple[Any, ...]:
        """The arguments score, ids and n, then `coding`."""
        return self.score, NULL if self.groups.ids is None else self.groups.ids, np.int64(len(self.score)), *self.coding

    @property
    def label_test(self) -> tuple[Any, ...]:
        """The arguments label, positive, negative and bad_label."""
        stored = self.labels.values.dtype.type
        return self.labels.values, stored(self.labels.positive), stored(self.labels.negative), self.bad_label

    def check_labels(self) -> None:
        if self.bad_label.item():
            raise BadValueError(BAD_LABEL)
