"""Which device and number format to compute in."""

from contextlib import AbstractContextManager

import torch

from robust_graphs.data.validation import check_choice


def device_kind(device: str) -> str:
    """Return a device's name without its number: ``"cuda"`` for ``"cuda:1"``."""
    return device.partition(":")[0]


def choose_device(device: str = "auto") -> str:
    """Resolve ``"auto"`` to the GPU if there is one, and refuse a device that is not there."""
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if check_choice(device_kind(device), ("auto", "cpu", "cuda"), "device") == "cuda" and (
        not torch.cuda.is_available()
    ):
        raise ValueError(f"Device {device!r} was asked for, but torch finds no CUDA GPU.")
    return device


def choose_precision(precision: str = "auto", device: str = "cpu") -> str:
    """Resolve ``"auto"`` to bf16 on a CPU that has it natively, and to fp32 elsewhere."""
    if check_choice(precision, ("auto", "bf16", "fp32"), "precision") != "auto":
        return precision
    native = device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return "bf16" if native else "fp32"


def autocast(precision: str, device: str) -> AbstractContextManager:
    """Run matrix products in ``precision`` inside the block; weights stay in fp32."""
    # No cache of cast weights: one cast without gradients would be reused where they are needed.
    kind = device_kind(device)
    return torch.autocast(kind, torch.bfloat16, enabled=precision == "bf16", cache_enabled=False)
