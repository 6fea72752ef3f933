"""From a chunk's raw columns to the checked arrays that kernels take, for each task."""
