"""Real calls of a model, which the user gives beside its example."""

import itertools
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .errors import BAD_ARGUMENT, MALFORMED, error_for
from .example import Example

Samples = Iterable[Any]  # of .npz files, tuples of arguments, or mappings of keyword arguments


def samples_in(given: Samples | str | os.PathLike[str] | None) -> Samples:
    """A folder stands for its .npz files."""
    if torch.is_tensor(given) or isinstance(given, Mapping | np.ndarray):
        raise error_for(BAD_ARGUMENT, "error: samples are a list of calls, such as [(x,), (y,)]")
    if not isinstance(given, str | os.PathLike):
        return () if given is None else given
    try:
        files = sorted(Path(given).absolute().iterdir())
    except OSError as problem:
        text = f"error: cannot read the folder of samples {given}: {problem.strerror}"
        raise error_for(BAD_ARGUMENT, text) from None
    files = [file for file in files if file.suffix.lower() == ".npz" and file.name[0] != "."]
    if not files:
        raise error_for(BAD_ARGUMENT, f"error: {given} has no .npz file, which numpy.savez writes")
    return files


def _as_tensor(array: Any, like: torch.Tensor) -> torch.Tensor:
    tensor = torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))
    is_bfloat = (tensor.dtype, like.dtype) == (torch.float32, torch.bfloat16)  # which NumPy lacks
    return tensor.to(like.device, torch.bfloat16 if is_bfloat else tensor.dtype)


def _read(path: Path, example: Example) -> dict[str, Any]:
    """As `tgexport run` does: by name, and then arr_0, arr_1 and so on for the other inputs."""
    leaves = dict(zip(example.names, example.leaves, strict=True))
    inputs = [name for name, leaf in leaves.items() if torch.is_tensor(leaf)]
    try:
        with np.load(path, allow_pickle=False) as arrays:
            unnamed = (f"arr_{position}" for position in itertools.count())
            keys = {name: name if name in arrays else next(unnamed) for name in inputs}
            if missing := [name for name, key in keys.items() if key not in arrays]:
                problem = f"lacks the input {missing[0]}, and has {', '.join(arrays) or 'nothing'}"
                raise error_for(BAD_ARGUMENT, f"error: {path.name} {problem}")
            if next(unnamed) in arrays:
                problem = f"has an array too many; the model takes {', '.join(inputs)}"
                raise error_for(BAD_ARGUMENT, f"error: {path.name} {problem}")
            return leaves | {name: _as_tensor(arrays[k], leaves[name]) for name, k in keys.items()}
    except (OSError, EOFError, TypeError, ValueError, zipfile.BadZipFile) as problem:
        text = f"error: {path.name} is not a .npz file of numbers, or is damaged: {problem}"
        raise error_for(MALFORMED, text) from None


def examples_of(samples: Samples, model: Any, example: Example) -> Iterator[tuple[str, Example]]:
    """Each with what to call it, and with its leaves in the order of the example's."""
    for number, sample in enumerate(samples):
        if isinstance(sample, str | os.PathLike):
            where, leaves = f"the sample {Path(sample).name}", _read(Path(sample), example)
        else:
            call = Example.of(model, sample, None, f"samples[{number}]")
            where, leaves = f"samples[{number}]", dict(zip(call.names, call.leaves, strict=True))
        if leaves.keys() != set(example.names):
            problem = f"has ({', '.join(leaves)}), and the example ({', '.join(example.names)})"
            raise error_for(BAD_ARGUMENT, f"error: {where} {problem}")
        yield where, replace(example, leaves=[leaves[name] for name in example.names])


def save(calls: Iterable[Example], folder: Path) -> None:
    """As files that the command reads. It passes over the leaves that are no inputs."""
    folder.mkdir(parents=True)
    for number, call in enumerate(calls):
        with zipfile.ZipFile(folder / f"{number:06}.npz", "w") as file:
            for name, leaf in zip(call.names, call.on_cpu().leaves, strict=True):
                if torch.is_tensor(leaf):
                    leaf = (leaf.float() if leaf.dtype == torch.bfloat16 else leaf).numpy(
                        force=True
                    )
                if isinstance(leaf, np.ndarray | int | float):
                    with file.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, leaf)
