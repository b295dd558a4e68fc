"""Text to vectors, through any encoder that transformers can load."""

import functools
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from robust_graphs.data.cache import cached
from robust_graphs.data.fingerprint import fingerprint
from robust_graphs.data.progress import progress
from robust_graphs.nn.hardware import choose_device, choose_precision

BERT = "google-bert/bert-base-uncased"
BATCH = 64


def model_version(model: str) -> str:
    """Return what tells one state of a local model folder from another; a hub name has one."""
    if not Path(model).is_dir():
        return ""
    files = [(str(path.resolve()), path.stat()) for path in sorted(Path(model).glob("*.*"))]
    return fingerprint([(name, stat.st_size, stat.st_mtime_ns) for name, stat in files])


@functools.lru_cache(maxsize=1)
def _load(model: str, version: str, device: str, precision: str) -> tuple[Any, Any]:
    import transformers  # takes seconds, and a warm cache never needs it

    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would list the unused pretraining heads
    try:
        dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        network = transformers.AutoModel.from_pretrained(model, dtype=dtype, use_safetensors=True)
        return transformers.AutoTokenizer.from_pretrained(model), network.to(device)
    except (OSError, ValueError) as error:
        raise OSError(
            f"The text model {model!r} could not be loaded. Give the name of a model on "
            f"huggingface.co, or a local folder with safetensors weights. ({error})"
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)


@cached
def _text_embeddings(
    texts: list[str], model: str, version: str, device: str, precision: str
) -> Tensor:
    with torch.random.fork_rng():  # loading draws random numbers, and only on a cache miss
        tokenizer, network = _load(model, version, device, precision)
    order = sorted(range(len(texts)), key=lambda number: len(texts[number]))  # less padding
    pooled = []
    for start in progress(range(0, len(texts), BATCH), "embedding prompts"):
        batch = [texts[number] for number in order[start : start + BATCH]]
        tokens = tokenizer(batch, padding=True, truncation=True, return_tensors="pt").to(device)
        with torch.no_grad():
            states = network(**tokens).last_hidden_state.float()
        mask = tokens["attention_mask"][..., None]
        pooled.append(((states * mask).sum(1) / mask.sum(1)).cpu())
    return torch.cat(pooled)[torch.tensor(order).argsort()]


def embed_texts(
    texts: list[str], model: str = BERT, device: str = "auto", precision: str = "auto"
) -> Tensor:
    """Return the mean of the last layer's token states for each text: [texts, width]. Cached."""
    device = choose_device(device)
    precision = choose_precision(precision, device)
    return _text_embeddings(texts, str(model), model_version(model), device, precision)
