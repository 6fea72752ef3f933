"""From whatever array a user has to a column, with no copy where the layout allows."""

import sys
from typing import Any

import numpy as np
import pyarrow as pa

from evalstream.errors import EvalError
from evalstream.sources.columns.arrow import arrow_column
from evalstream.sources.columns.dense import DenseColumn
from evalstream.sources.columns.types import ARROW_TYPES
from evalstream.sources.contract import Column
from evalstream_kernels.arrays import Array, Device, module_for


def library_of(value: object) -> str:
    """Return the package that defines the value's class, or the class that it extends, without importing any."""
    packages = [cls.__module__.partition(".")[0] for cls in type(value).__mro__]
    return next((name for name in packages if name in _LIBRARIES), packages[0])


def column_of(values: Any, device: Device | None = None) -> Column:
    """Return the column for one array-like, on `device` or by default where it is. A matrix is a list column."""
    column = _from_array(values) if type(values) is np.ndarray else _convert(values)
    return column if device is None or device == column.device else column.to(device)


_LIBRARIES = {"cudf", "cupy", "dask", "dask_cudf", "numpy", "pandas", "polars", "pyarrow", "torch"}


def _convert(values: Any) -> Column:
    if isinstance(values, Column):
        return values
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return arrow_column(values, "cpu")
    if isinstance(values, np.ma.MaskedArray):
        return _from_objects(values if values.ndim == 1 else values.tolist())
    match library_of(values):
        case "cupy":
            return _from_array(values)
        case "torch":
            return _from_array(_from_tensor(values))
        case "cudf" if values.ndim == 1:
            from evalstream.sources.columns import cudf

            return cudf.from_series(values if hasattr(values, "index") else values.to_series())
        case "cudf":
            return _from_array(values.to_cupy())
        case "polars" if len(values.shape) == 1:
            return arrow_column(values.to_arrow(), "cpu")
        case "pandas" if values.ndim == 1 and not (isinstance(values.dtype, np.dtype) and values.dtype in ARROW_TYPES):
            return _from_objects(values)
    if hasattr(values, "__cuda_array_interface__"):
        return _from_array(module_for("gpu").asarray(values))
    if hasattr(values, "__array__"):
        return _from_array(np.asarray(values))
    if isinstance(values, list | tuple | range):
        items: Any = values
        tensors = len(items) and library_of(items[0]) in ("torch", "cupy")
        return _from_objects([item.tolist() for item in items] if tensors else items)
    raise EvalError(f"expected an array, a Series or a list with one value for each row, got {values!r:.80}.")


def _from_array(array: Array) -> Column:
    if not 1 <= array.ndim <= 2:
        raise EvalError(f"expected one value or one list of values for each row, got an array of shape {array.shape}.")
    if array.dtype in ARROW_TYPES:
        return DenseColumn(array)
    if array.dtype.kind in "biuf":  # another byte order, or extended precision
        return DenseColumn(array.astype(f"{array.dtype.kind}{min(array.dtype.itemsize, 8)}"))
    if array.dtype.name == "bfloat16":
        return DenseColumn(array.astype(np.float32))
    if array.dtype.kind in "OMm" and array.ndim == 1:
        return _from_objects(array)
    if array.dtype.kind in "OUST":
        return _from_objects((array.astype(str) if array.dtype.kind == "S" else array).tolist())
    raise EvalError(f"values of type {array.dtype} cannot be evaluated.")


def _from_tensor(tensor: Any) -> Array:
    tensor = tensor.detach()
    if tensor.is_floating_point() and str(tensor.dtype) not in ("torch.float16", "torch.float32", "torch.float64"):
        tensor = tensor.float()  # holds every bfloat16 and 8-bit value exactly
    if not tensor.is_cuda:
        return tensor.cpu().numpy()
    # DLPack would order the two streams for us, but torch refuses it when CuPy is on a per-thread stream.
    sys.modules["torch"].cuda.current_stream(tensor.device).synchronize()
    return module_for("gpu").asarray(tensor)


def _from_objects(values: Any) -> Column:
    try:
        return arrow_column(pa.array(values), "cpu")
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise EvalError(f"the values must all be of one type: {error}.") from None
