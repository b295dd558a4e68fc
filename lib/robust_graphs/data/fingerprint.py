"""Digests of data, settings and code: equal digests mean equal results."""

import ast
import dataclasses
import functools
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
import torch
import xxhash
from torch_geometric.data import Data

_PACKAGE = Path(__file__).parents[1]
# Read at import, so that a file edited under a running kernel cannot vouch for the old code.
_SOURCES = {
    ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts): path.read_bytes()
    for path in _PACKAGE.rglob("*.py")
}


class ForeignObject(TypeError):
    """The value's behaviour rests on code outside this package, which no digest covers."""


@functools.cache
def _logic_and_imports(module: str) -> tuple[str, frozenset[str]]:
    tree = ast.parse(_SOURCES[module])
    imported: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            imported |= {node.module, *(f"{node.module}.{name.name}" for name in node.names)}
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = None  # a reworded docstring changes no result
    return ast.dump(tree), frozenset(imported & _SOURCES.keys())


@functools.cache
def code_digest(module: str) -> str:
    """Digest a module of this package with all that it imports from it, however indirectly."""
    if module not in _SOURCES:
        raise ForeignObject(module)
    reached, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting.extend(_logic_and_imports(name)[1])
    logic = [_logic_and_imports(name)[0] for name in sorted(reached)]
    return fingerprint([torch.__version__, np.__version__, logic])


@functools.cache
def library_digest() -> str:
    """Digest the whole package, to tell whether two machines run the same code."""
    return fingerprint([_SOURCES[name].decode().splitlines() for name in sorted(_SOURCES)])


def _describe(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, torch.Tensor):
        return value.device.type, _describe(value.detach().cpu().numpy())
    if isinstance(value, np.ndarray | np.generic):
        content = xxhash.xxh3_128_hexdigest(np.ascontiguousarray(value).data)
        return value.dtype.str, value.shape, content
    if isinstance(value, Data):
        return _describe(value.to_dict())
    if isinstance(value, torch.nn.Module) and type(value).__module__.startswith("robust_graphs."):
        return code_digest(type(value).__module__), _describe(value.state_dict())
    if isinstance(value, dict):
        return {key: _describe(value[key]) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [_describe(item) for item in value]
    if isinstance(value, FunctionType):
        return value.__qualname__, code_digest(value.__module__)
    if dataclasses.is_dataclass(value):
        kind = type(value)
        settings = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return kind.__qualname__, code_digest(kind.__module__), _describe(settings)
    raise ForeignObject(type(value).__name__)


def fingerprint(value: Any) -> str:
    """Digest tensors, graphs, plain containers, and this package's functions and dataclasses."""
    return xxhash.xxh3_128_hexdigest(repr(_describe(value)).encode())
