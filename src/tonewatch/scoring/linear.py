"""Linear layers whose weights are laid out once for oneDNN, not again on every batch."""

import os
from functools import cache

import torch
from torch import Tensor, nn

from tonewatch.scoring.hardware import best_seconds

# oneDNN and PyTorch each keep kernels for the last 1,024 batch shapes, which grows a long run by a gigabyte.
# They read these limits on first use, and have no call to set them.
for _limit in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_limit, "128")
# Rows are padded to a multiple of this, since oneDNN builds a kernel for every shape that it meets.
ROW_MULTIPLE = 32
# The number of rows that the weights' layout is chosen for.
_USUAL_ROWS = 512
# The size of the product that a speed-up is timed on.
TRIAL_ROWS = 128
TRIAL_WIDTH = 768
# A near tie must not be settled by chance, since the two differ in their last digits.
_TIMING_SLACK = 2


class PackedLinear(nn.Module):
    """A linear layer for the CPU, optionally fused with the exact GELU that follows it."""

    def __init__(self, weight: Tensor, bias: Tensor | None, gelu: bool = False) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _USUAL_ROWS)
        self.bias = None if bias is None else bias.detach().clone()
        self.activation: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")

    def forward(self, values: Tensor) -> Tensor:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(values, self.packed, self.bias, *self.activation)
        return result


def can_pack(weight: Tensor) -> bool:
    return weight.device.type == "cpu" and _packing_wins(weight.dtype)


@cache
@torch.inference_mode()
def _packing_wins(dtype: torch.dtype) -> bool:
    """The operators are private to PyTorch, so they must prove on this machine to be there, right and fast."""
    if not torch.cpu.get_capabilities().get("avx2", False):
        return False
    numbers = torch.Generator().manual_seed(0)
    values = torch.randn(TRIAL_ROWS, TRIAL_WIDTH, generator=numbers).to(dtype)
    weight = (torch.randn(TRIAL_WIDTH, TRIAL_WIDTH, generator=numbers) / TRIAL_WIDTH**0.5).to(dtype)

    def plain() -> Tensor:
        return nn.functional.gelu(nn.functional.linear(values, weight, weight[0]))

    try:
        packed = PackedLinear(weight, weight[0], gelu=True)
        is_right = torch.allclose(packed(values), plain(), atol=0.05) and torch.equal(weights_of(packed)[0], weight)
    except AttributeError, RuntimeError, TypeError:
        return False
    return is_right and best_seconds(lambda: packed(values)) < _TIMING_SLACK * best_seconds(plain)


def linear(weight: Tensor, bias: Tensor, *, gelu: bool = False) -> nn.Module:
    """The fastest form of a layer on its device."""
    if can_pack(weight):
        return PackedLinear(weight, bias, gelu)
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight = nn.Parameter(weight)
    layer.bias = nn.Parameter(bias)
    return nn.Sequential(layer, nn.GELU()) if gelu else layer


def pack_layers(model: nn.Module) -> None:
    """Swap a model's linear layers in place, where the processor gains by it."""
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Linear and can_pack(child.weight):
                setattr(parent, name, PackedLinear(child.weight, child.bias))


def weights_of(layer: nn.Module) -> tuple[Tensor, Tensor]:
    """The weight and bias of a plain layer, or of one from `linear`."""
    if isinstance(layer, PackedLinear):
        return layer.packed.to_dense(), torch.as_tensor(layer.bias)
    weight, bias = layer.parameters()
    return weight, bias
