"""The script that a user would write. Run alone, it answers for each folder named on standard input."""

import sys
from pathlib import Path

import cudf
import torch
from torchmetrics.functional.classification import binary_auroc


def auc(folder):
    frame = cudf.read_parquet(sorted(map(str, Path(folder).iterdir())), columns=["y", "s"])
    score, label = (torch.as_tensor(frame[name].values) for name in ("s", "y"))
    return binary_auroc(score, label, validate_args=False).item()


if __name__ == "__main__":
    for line in sys.stdin:
        print(auc(line.rstrip("\n")), flush=True)
