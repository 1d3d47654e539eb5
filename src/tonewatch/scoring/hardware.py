"""The device, the precision and the batches that suit this machine."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from tonewatch.core.errors import ModelError

# Tokens in a batch, padding included. A CPU is fastest when a batch stays in its cache.
CPU_BATCH, GPU_BATCH = 1024, 16_384
# No token is longer, so nothing that would be kept is cut before tokenising.
CHARACTERS_PER_TOKEN = 32


def choose_device(name: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, present in available.items() if present)
    if not available.get(name.partition(":")[0]):
        raise ModelError(f"The device {name!r} is not available here; use auto or cpu.")
    return torch.device(name)


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """bf16 only where the hardware has it: emulated, it is slower than fp32."""
    if name in ("bf16", "fp32"):
        return torch.bfloat16 if name == "bf16" else torch.float32
    if name != "auto":
        raise ModelError(f"The precision is auto, bf16 or fp32, not {name!r}.")
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has = torch.cpu.get_capabilities()
        native = device.type == "cpu" and bool(has.get("avx512_bf16") or has.get("amx_bf16"))
    return torch.bfloat16 if native else torch.float32


def batch_tokens(device: torch.device) -> int:
    return CPU_BATCH if device.type == "cpu" else GPU_BATCH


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
