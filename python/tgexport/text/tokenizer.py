"""`tgexport.Tokenizer`. In eager mode, the work is that of `tokenizers` itself."""

import os
import zlib
from typing import Any

import numpy as np
import tokenizers
import torch

from .reading import refuse, tables_of
from .tables import Field

_backends: dict[int, Any] = {}  # by the identity in their tables


def _backend_of(tables: torch.Tensor) -> Any:
    if (identity := int(tables[Field.IDENTITY])) not in _backends:
        raise RuntimeError("in eager mode, this needs its tgexport.Tokenizer made in this process")
    return _backends[identity]


def _encode(text: torch.Tensor, tables: torch.Tensor) -> torch.Tensor:
    ids = _backend_of(tables).encode(text.numpy().tobytes().decode()).ids
    return torch.tensor(ids, dtype=torch.long)


def _decode(ids: torch.Tensor, tables: torch.Tensor) -> torch.Tensor:
    return torch.tensor(np.frombuffer(_backend_of(tables).decode(ids.tolist()).encode(), np.uint8))


def _define(name: str, argument: str, function: Any, dtype: torch.dtype) -> None:
    def fake(given: torch.Tensor, _: torch.Tensor) -> torch.Tensor:
        return given.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=dtype)

    torch.library.define(name, f"(Tensor {argument}, Tensor tables) -> Tensor")
    torch.library.impl(name, "cpu", function)
    torch.library.register_fake(name, fake)


_define("tgexport_text::encode", "text", _encode, torch.long)
_define("tgexport_text::decode", "ids", _decode, torch.uint8)


def _own_copy(given: Any) -> Any:
    if isinstance(given, str | os.PathLike):
        with open(given, encoding="utf-8-sig") as file:
            return tokenizers.Tokenizer.from_str(file.read())
    backend = getattr(given, "backend_tokenizer", given)
    if not isinstance(backend, tokenizers.Tokenizer):
        raise TypeError(
            f"expected a fast tokenizer or its tokenizer.json, not {type(given).__name__}"
        )
    if getattr(given, "split_special_tokens", False) or backend.encode_special_tokens:
        refuse("split_special_tokens")
    return tokenizers.Tokenizer.from_str(backend.to_str())


class Tokenizer(torch.nn.Module):
    """Of a fast tokenizer of transformers, a `tokenizers.Tokenizer`, or a tokenizer.json.

    Its ids are never padded, and are cut only to `max_length`.
    """

    tables: torch.Tensor

    def __init__(self, fast_tokenizer: Any, max_length: int | None = None) -> None:
        super().__init__()
        backend = _own_copy(fast_tokenizer)
        backend.no_padding()
        backend.no_truncation()
        if max_length is not None:
            added = backend.num_special_tokens_to_add(False)
            if max_length <= added:
                raise ValueError(f"max_length must be more than the {added} tokens that are added")
            side = getattr(fast_tokenizer, "truncation_side", "right")
            backend.enable_truncation(max_length, direction=side)
        tables = tables_of(backend)
        tables[Field.IDENTITY] = identity = zlib.crc32(tables) >> 1
        _backends[identity] = backend
        self.register_buffer("tables", torch.from_numpy(tables), persistent=False)

    def encode(self, text: torch.Tensor) -> torch.Tensor:
        """From the uint8 of UTF-8 to int64 ids."""
        return torch.ops.tgexport_text.encode(text, self.tables)

    def decode(self, ids: torch.Tensor) -> torch.Tensor:
        """And back, without the special tokens."""
        return torch.ops.tgexport_text.decode(ids, self.tables)

    forward = encode
