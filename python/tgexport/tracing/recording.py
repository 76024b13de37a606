"""Writes what a run has done as the text of a .tg file, and gathers its weights."""

import json
from dataclasses import dataclass
from typing import Any

import torch

from ..errors import UnsupportedError
from ..trees import Tree
from .core.run import current
from .core.script import Block, lines_of, names_in, pruned, quoted
from .flow import memos
from .flow.state import Variable
from .inputs import Inputs, constant, default_dtype
from .ops.calls import phrase
from .source.stacks import Frame
from .values.numbers import Number
from .values.weights import Catalogue, storage_of

WEIGHTS_FILE = "weights.safetensors"


@dataclass
class Recording:
    text: str
    tensors: dict[str, torch.Tensor]  # by their keys in WEIGHTS_FILE
    specs: list[str]
    unused_inputs: list[str]
    written: list[torch.Tensor]  # of the model's own, by any entry point


@dataclass
class Draft:
    """An entry point's last run. Which of its states are live depends on the others too."""

    head: list[str]
    inputs: Inputs
    block: Block
    outputs: list[str]
    states: list[Variable]  # in the same order for every entry point
    keeps: list[str]  # their next values

    def part_for(self, live: set[int]) -> tuple[Block, set[str]]:
        """What the outputs and those states need, and the names in it."""
        texts = [*self.outputs, *(self.keeps[position] for position in live)]
        used = {name for text in texts for name in names_in(text)}
        return pruned(self.block, used), used

    def states_read_for(self, live: set[int]) -> set[int]:
        used = self.part_for(live)[1] if self.states else set()
        return {position for position, state in enumerate(self.states) if state.name in used}


def _annotated(block: Block) -> tuple[list[str], list[str]]:
    """The frames, and the statements with their stacks."""
    numbers: dict[Frame, int] = {}
    statements = []
    for _, line in lines_of(block):
        if line.kind != "weight":
            stack = [str(numbers.setdefault(f, len(numbers) + 1)) for f in line.origin.frames]
            statements.append(f"{line.text} @ {quoted(line.origin.module)} {' '.join(stack)}")
    frames = [
        f"frame {number} = {quoted(f.file)}, {f.line}, {quoted(f.function)}, {quoted(f.code)}"
        for f, number in numbers.items()
    ]
    return frames, statements


def _outputs(tree: Tree, leaves: Any) -> tuple[list[str], dict[str, Any]]:
    """The statements, and the result as a signature has it."""
    lines: list[str] = []
    described = []
    for label, leaf in zip(tree.paths("", "output"), leaves, strict=True):
        if isinstance(leaf, torch.Tensor | Number):
            kind = {} if torch.is_tensor(leaf) else {"is_number": True}
            described.append({"output": len(lines)} | kind)
            lines.append(f"output {phrase(leaf)} as {quoted(label)}")
        else:
            described.append(constant(leaf, f"result {label}" if tree.kind else "result"))
    return lines, tree.described(iter(described))


def draft_of(
    model: Any, inputs: Inputs, tree: Tree, leaves: Any, kept: list[tuple[Variable, Any]]
) -> Draft:
    """`tree` and `leaves` are the result, and `kept` has the next value of each state."""
    outputs, result = _outputs(tree, leaves)
    head = [
        f"traced_by {quoted('PyTorch ' + torch.__version__)}",
        f"default {default_dtype()}",
        f"signature {quoted(json.dumps(inputs.signature(model, result)))}",
    ]
    states, keeps = [state for state, _ in kept], [phrase(value) for _, value in kept]
    draft = Draft(head, inputs, current().blocks[0], outputs, states, keeps)
    memos.confirm(lambda: bool(draft.states_read_for({*range(len(kept))})))
    return draft


def _live_states(drafts: list[Draft]) -> list[int]:
    """A state is live if what is live reads it."""
    live: set[int] = set()
    while not (read := {p for draft in drafts for p in draft.states_read_for(live)}) <= live:
        live |= read
    return sorted(live)


class _Store:
    """Gives each tensor its key in WEIGHTS_FILE."""

    def __init__(self) -> None:
        self.tensors: dict[str, torch.Tensor] = {}
        self._keys: dict[Any, str] = {}

    def source(self, name: Any, label: str, x: torch.Tensor) -> str:
        if name not in self._keys:
            while label in self.tensors:
                label += "_"
            self._keys[name], self.tensors[label] = label, x
        return f"{quoted(WEIGHTS_FILE)}[{quoted(self._keys[name])}]"


def _shared_states(catalogue: Catalogue, used: set[str], written: list[torch.Tensor]) -> list[str]:
    """The weights that one entry point writes to, and that so are state in all."""
    found: dict[int, str] = {}
    storages = {*map(storage_of, written)}
    for name, (label, x) in catalogue.tensors.items():
        if (
            name in used
            and storage_of(x) in storages
            and found.setdefault(storage_of(x), name) != name
        ):
            raise UnsupportedError(
                f"error: an entry point writes to a tensor that another holds a view of: {label}\n"
                "  fix: take that view in the entry point"
            )
    return [*found.values()]


def recordings_of(
    drafts: list[Draft], catalogue: Catalogue, written: list[torch.Tensor]
) -> list[Recording]:
    live, store, recordings = _live_states(drafts), _Store(), []
    parts = [draft.part_for({*live}) for draft in drafts]
    all_used = {name for _, used in parts for name in used}
    shared = _shared_states(catalogue, all_used, written) if len(drafts) > 1 else []
    for draft, (block, used) in zip(drafts, parts, strict=True):
        declarations = [
            f"{'state' if name in shared else 'weight'} {name} = {store.source(name, label, x)}"
            for name, (label, x) in catalogue.tensors.items()
            if name in used or name in shared
        ]
        ends = [*draft.outputs]
        for position in live:
            state = draft.states[position]
            source = store.source(position, state.label, state.first)
            declarations.append(f"state {state.name}: {state.type_text(False)} = {source}")
            ends.append(f"keep {state.name} = {draft.keeps[position]}")
        frames, statements = _annotated(block)
        lines = [
            *draft.head,
            *frames,
            *(f"{line} @" for line in [*draft.inputs.lines(), *declarations]),
            *statements,
            *(f"{line} @" for line in ends),
        ]
        text, inputs = "\n".join(lines) + "\n", draft.inputs
        recordings.append(
            Recording(text, store.tensors, inputs.specs, inputs.unused(used), written)
        )
    return recordings
