"""Code that Numba compiles: the filter and the moves of the sampler."""
