"""Array primitives, each as a CUDA kernel with a CPU twin.

A primitive is a subpackage. Its `__init__` holds the contract and the argument checks, `cuda.py` launches its `.cu`
files, and `cpu.py` is the twin. NumPy arrays go to the twin and CuPy arrays to the kernel; results stay where the
arguments were.
"""
