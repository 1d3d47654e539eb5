"""The device, the precision and the batches that suit this machine."""

import ctypes
import math
import platform
import timeit
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray

from tonewatch.core.errors import ModelError, TonewatchWarning

# Tokens in a batch, padding included. A CPU is fastest when a batch stays in its cache.
CPU_BATCH = 512
GPU_BATCH = 16_384
# No token is longer, so nothing that would be kept is cut before tokenising.
CHARACTERS_PER_TOKEN = 32


def choose_device(name: str) -> torch.device:
    """`auto` is a GPU that works, or else the CPU. A device that is asked for by name is never replaced."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        best = next(kind for kind in present if present[kind])
        if fault := _fault(best):
            warnings.warn(f"The GPU ({best}) cannot be used, so the CPU does the work: {fault}", TonewatchWarning, 2)
            return torch.device("cpu")
        return torch.device(best)
    if not present.get(name.partition(":")[0]):
        raise ModelError(f"The device {name!r} is not available here; use auto or cpu.")
    if fault := _fault(name):
        raise ModelError(f"The device {name!r} cannot be used ({fault}); use auto or cpu.")
    return torch.device(name)


def _fault(device: str) -> str | None:
    """PyTorch calls a GPU available even when it has no kernels for it, or no memory on it. Only a trial tells."""
    try:
        ones = torch.ones(8, 8, device=device)
        (ones @ ones).softmax(0).cpu()
    except (RuntimeError, AssertionError) as error:  # the second from a PyTorch built without that device
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """bf16 only where the hardware has it: emulated, it is slower than fp32."""
    if name == "auto":
        return torch.bfloat16 if _has_bf16(device) else torch.float32
    if name == "fp32":
        return torch.float32
    if name != "bf16":
        raise ModelError(f"The precision is auto, bf16 or fp32, not {name!r}.")
    # Apple's GPUs run bf16 when asked, though `auto` does not choose it for them.
    if device.type != "mps" and not _has_bf16(device):
        raise ModelError(
            f"This machine's {device.type.upper()} has no bf16 arithmetic; use the precision auto or fp32."
        )
    return torch.bfloat16


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def return_freed_memory() -> None:
    """Linux's allocator keeps the weights that were let go while a model was repacked: 400 MB for the default."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def _one_core_each() -> Iterator[int]:
    """PyTorch keeps each step on one core. Yields the number of cores that it had."""
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield cores
    finally:
        torch.set_num_threads(cores)


@torch.inference_mode()
def best_seconds(work: Callable[[], object]) -> float:
    """Of several runs, since the first builds a kernel and any may be interrupted."""
    with _one_core_each():
        return min(timeit.repeat(work, number=1, repeat=8))


def on_each_core[Batch, Result](work: Callable[[Batch], Result], batches: Sequence[Batch]) -> list[Result]:
    """Each core takes whole batches. Cores that share every small step wait for each other, most on a busy machine."""
    if torch.get_num_threads() == 1 or len(batches) == 1:
        return list(map(work, batches))
    with _one_core_each() as cores:
        return list(_pool(cores).map(work, batches))


@cache
def _pool(cores: int) -> ThreadPoolExecutor:
    """It lasts, since each thread keeps its own kernels and its own heap."""
    return ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,))


def by_length(
    forward: Callable[[list[int]], NDArray[np.float32]], lengths: NDArray[np.integer], device: torch.device
) -> NDArray[np.float32]:
    """A row for each of these texts, from `forward` on batches of their positions."""
    if device.type == "cpu":
        a_core = int(lengths.max()) * math.ceil(len(lengths) / torch.get_num_threads())
        parts = list(batches(lengths, min(CPU_BATCH, a_core)))
        results = on_each_core(forward, parts)
    else:
        parts = list(batches(lengths, GPU_BATCH))
        results = list(map(forward, parts))
    return np.concatenate(results)[np.argsort(np.concatenate(parts))]


def batches(lengths: NDArray[np.integer], tokens: int) -> Iterator[list[int]]:
    """Rows of similar length, at most `tokens` a batch once padded, so that one long text slows no other."""
    batch: list[int] = []
    for row in np.argsort(lengths, kind="stable").tolist():
        if batch and (len(batch) + 1) * lengths[row] > tokens:
            yield batch
            batch = []
        batch.append(row)
    if batch:
        yield batch
