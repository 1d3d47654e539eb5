"""Embeddings as a store keeps them: a byte for each dimension."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def pack(vectors: Floats) -> pl.Series:
    """Their scale need not be kept, since they have unit length."""
    largest = np.abs(vectors).max(axis=1, keepdims=True, initial=1e-12)
    rounded = np.rint(127 * vectors / largest).astype(np.int8)
    return pl.Series("vector", [row.tobytes() for row in rounded], pl.Binary)


def unpack(packed: pl.Series) -> Floats:
    vectors = np.frombuffer(b"".join(packed.to_list()), np.int8).reshape(len(packed), -1).astype(np.float32)
    vectors /= np.sqrt(np.einsum("tk,tk->t", vectors, vectors)).clip(min=1)[:, None]
    return vectors
