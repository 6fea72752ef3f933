"""The README's example as a whole process, beside the script that it replaces."""

import json
import subprocess
import sys
from pathlib import Path

from bench.files import unanswered
from bench.harness import Case

CONFIGS = Path(__file__).parents[2] / "configs"
SCRIPT = """
import sys
import pandas as pd
from sklearn import metrics

frame = pd.read_csv(sys.argv[1])
truth = frame.diagnosis == "malignant"
for model in ("naive_bayes", "logistic"):
    print(metrics.roc_auc_score(truth, frame[model]), metrics.average_precision_score(truth, frame[model]))
    print(metrics.precision_recall_fscore_support(truth, frame[model] >= 0.5, average="binary"))
"""


def cases(settings):
    def ours():
        return json.loads(_python("-m", "evalstream", "run", CONFIGS / "binary.yaml", "--json"))["metrics"][0]["value"]

    def script():
        return float(_python("-c", SCRIPT, CONFIGS / "data/breast_cancer.csv").split()[0])

    yield Case("the README's example", ours, {"pandas and scikit-learn": script})
    yield Case("evalstream --help", unanswered(lambda: _python("-m", "evalstream", "--help")))


def _python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True, text=True).stdout
