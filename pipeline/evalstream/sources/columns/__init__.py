"""The implementations of `Column`: over NumPy and CuPy arrays, over Arrow, and over cuDF."""
