"""Real tensors: the model's own, and the constants that it makes in a call.

An op on constants alone is computed, so that Python can read its result. A real tensor becomes a
weight when it meets a traced one. The model's own are never written to: one that would be is state.
"""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from ..core.lessons import Lesson
from ..core.run import Untraced, current
from ..core.script import Line, as_name
from .tensors import Traced, type_text

SMALL = 1 << 12  # elements of one of the model's own tensors that ops are computed on
_STORED_AS = {
    **{torch.bool: "BOOL", torch.uint8: "U8", torch.int8: "I8", torch.int16: "I16"},
    **{torch.uint16: "U16", torch.int32: "I32", torch.int64: "I64", torch.float16: "F16"},
    **{torch.bfloat16: "BF16", torch.float32: "F32", torch.float64: "F64"},
    **{torch.complex64: "C64", torch.complex128: "C128"},
}


def storage_of(x: torch.Tensor) -> int:
    return int(x.untyped_storage()._cdata)


def _identity_of(x: torch.Tensor) -> Any:
    return storage_of(x), x.storage_offset(), x.shape, x.stride(), x.dtype, x.is_neg(), x.is_conj()


def bytes_of(x: torch.Tensor) -> Any:
    flat = x.detach().resolve_neg().resolve_conj().cpu().reshape(-1).contiguous()
    return flat.as_strided(flat.shape, [1]).view(torch.uint8).numpy()


def save(tensors: dict[str, torch.Tensor], path: Path) -> None:
    """As safetensors. The widest go first, so that each is aligned."""
    header, end = {}, 0
    ordered = sorted(tensors.items(), key=lambda item: -item[1].element_size())
    for key, x in ordered:
        start, end = end, end + x.numel() * x.element_size()
        header[key] = {
            "dtype": _STORED_AS[x.dtype],
            "shape": [*x.shape],
            "data_offsets": [start, end],
        }
    text = json.dumps(header).encode()
    text += b" " * (-(len(text) + 8) % 64)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _, x in ordered:
            file.write(bytes_of(x))


def expect_supported(dtype: torch.dtype) -> None:
    if dtype not in _STORED_AS:
        current().refuse(f"tensors of {dtype} are not supported")


@dataclass
class Catalogue:
    """What lasts from one run to the next."""

    labels: dict[Any, str]  # of the model's tensors, by their identity
    names: dict[Any, str] = field(default_factory=dict)  # by identity or by contents
    tensors: dict[str, tuple[str, torch.Tensor]] = field(default_factory=dict)  # with their labels

    @classmethod
    def of(cls, models: list[torch.nn.Module]) -> "Catalogue":
        named = [
            item for model in models for item in (*model.named_parameters(), *model.named_buffers())
        ]
        for path, module in (item for model in models for item in model.named_modules()):
            named += [
                (f"{path}.{k}".lstrip("."), v)
                for k, v in vars(module).items()
                if torch.is_tensor(v)
            ]
        return cls({_identity_of(x): label for label, x in named[::-1] if is_plain(x)})

    def name_for(self, key: Any, label: str, x: torch.Tensor) -> str:
        if key not in self.names:
            self.names[key] = name = as_name(f"w{len(self.names)}_{label}_")
            self.tensors[name] = label, x
        return self.names[key]


def is_plain(x: torch.Tensor) -> bool:
    return x.layout == torch.strided and not torch._C._dispatch_keys(x).has(
        torch._C.DispatchKey.Python
    )


class Weights:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._births: dict[int, tuple[Any, Any, torch.Tensor]] = {}  # site and path, by storage
        self._names: dict[Any, str] = {}  # by identity, of those that have been born
        self._twins: dict[str, Traced] = {}
        self._states: dict[int, str] = {}

    def note_birth(self, x: torch.Tensor, site: Any) -> None:
        self._births.setdefault(storage_of(x), (site, current().path, x))

    def is_constant(self, x: torch.Tensor) -> bool:
        """Whether ops on it may be computed."""
        storage = storage_of(x)
        return storage in self._births or x.numel() <= SMALL and not self.is_state(x)

    def is_state(self, x: torch.Tensor) -> bool:
        return bool(current().knows(Lesson.IS_STATE, storage_of(x)))

    def prepare_write(self, x: torch.Tensor, is_computed: bool) -> None:
        """A constant can be written only with constants, and by the path that made it."""
        run, storage = current(), storage_of(x)
        if birth := self._births.get(storage):
            if not is_computed or birth[1] is not run.path:
                run.learn(Lesson.MAKES_VARIABLE, birth[0])
            self._names.clear()
        elif not self.is_state(x):
            run.learn(Lesson.IS_STATE, storage, [x])

    def _name_of(self, x: torch.Tensor) -> str:
        identity = _identity_of(x)
        if identity[0] not in self._births:
            label = self.catalogue.labels.get(identity, "constant")
            name = self.catalogue.name_for(identity, label, x)
            if self.is_state(x) and self._states.setdefault(identity[0], name) != name:
                current().refuse(
                    "the model writes to a tensor that it also holds another view of",
                    "take that view in forward()",
                )
            return name
        if identity not in self._names:
            key = x.dtype, x.shape, hashlib.blake2b(bytes_of(x)).digest()
            self._names[identity] = self.catalogue.name_for(key, "constant", x.detach().clone())
        return self._names[identity]

    def declaration(self, x: torch.Tensor) -> Line:
        with Untraced():
            if not is_plain(x):
                current().refuse(f"a {type(x).__name__} of the layout {x.layout} cannot be stored")
            expect_supported(x.dtype)
            name = self._name_of(x)
            text = f"weight {name}: {type_text(x.dtype, x.shape)}"
            return Line(text, [name], kind="weight", is_pure=not self.is_state(x))

    def twin(self, x: torch.Tensor) -> Traced:
        """The weight that stands for a real tensor."""
        if isinstance(x, Traced):
            return x
        run, line = current(), self.declaration(x)
        (name,) = line.results
        if name not in run.live or name not in self._twins:
            (result,) = run.add(line)
            with Untraced():
                self._twins[name] = twin = Traced(result, x.device)
                twin.recipe = sorted(range(x.ndim), key=lambda axis: -x.stride()[axis])
        self._twins[name].stored = x  # of those that are equal
        return self._twins[name]
