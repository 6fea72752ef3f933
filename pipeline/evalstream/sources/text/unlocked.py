"""Work on whole blocks that Python would do under the GIL, which all the parsing threads would wait for."""

import ctypes

import numpy as np

_memchr = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t)(
    ("memchr", ctypes.CDLL(None))
)
_bytearray = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.c_ssize_t)(
    ("PyByteArray_FromStringAndSize", ctypes.pythonapi)
)


def has_byte(data: bytearray, byte: bytes) -> bool:
    return bool(data and _memchr(np.frombuffer(data, np.uint8).ctypes.data, byte[0], len(data)))


def unfilled(size: int) -> bytearray:
    """Return a buffer that is not zeroed, so that its pages are first touched by the read that fills it."""
    buffer: bytearray = _bytearray(None, size)
    return buffer
