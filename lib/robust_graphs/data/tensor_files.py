"""One safetensors file whose header holds JSON, a format version and a checksum. No pickle."""

import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
import xxhash
from torch import Tensor

from robust_graphs.data.files import replacing
from robust_graphs.data.limits import InputError, check_file

FORMAT = 1


def _checksum(tensors: dict[str, Tensor], description: str) -> str:
    digest = xxhash.xxh3_128(description.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def write_tensors(path: Path, tensors: dict[str, Tensor], description: dict[str, Any]) -> None:
    """Write the file. An earlier one is replaced only once this one is whole."""
    tensors = {
        name: t.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, t in tensors.items()
    }
    text = json.dumps(description, default=lambda value: value.tolist())
    header = {
        "robust_graphs_format": str(FORMAT),
        "model": text,
        "checksum": _checksum(tensors, text),
    }
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, header))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return what ``write_tensors`` was given."""
    damaged = InputError(
        f"{path} is damaged, or is not a saved robust-graphs model. Copy or save it again."
    )
    try:
        with safetensors.safe_open(check_file(path), "pt") as file:
            header = file.metadata() or {}
            version = int(header.get("robust_graphs_format", 0))
            tensors = {name: file.get_tensor(name).clone() for name in list(file.keys())}
    except InputError:
        raise
    except (safetensors.SafetensorError, ValueError) as error:
        raise damaged from error
    if version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this robust-graphs reads up to {FORMAT}. Upgrade it."
        )
    if version < 1 or header.get("checksum") != _checksum(tensors, header.get("model", "")):
        raise damaged
    return tensors, json.loads(header["model"])
