"""Evaluate models on more predictions than fit in memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evalstream.errors import EvalError, RunError

if TYPE_CHECKING:
    from evalstream.api.arrays import edit_distance, multinomial
    from evalstream.api.evaluate import evaluate
    from evalstream.api.evaluator import Evaluator
    from evalstream.api.merge import merge
    from evalstream.api.score import score
    from evalstream.metrics.registry import metric
    from evalstream.results.result import Result

__all__ = [
    "EvalError",
    "Evaluator",
    "Result",
    "RunError",
    "edit_distance",
    "evaluate",
    "merge",
    "metric",
    "multinomial",
    "score",
]
__version__ = "0.1.1"

# Imported on first use, so that `evalstream --help` does not wait for NumPy, Arrow and Dask.
_HOMES = {
    "Evaluator": "api.evaluator",
    "Result": "results.result",
    "edit_distance": "api.arrays",
    "evaluate": "api.evaluate",
    "merge": "api.merge",
    "metric": "metrics.registry",
    "multinomial": "api.arrays",
    "score": "api.score",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evalstream' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"evalstream.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
