"""What all numba kernels build on."""
