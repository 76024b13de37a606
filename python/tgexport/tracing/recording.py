"""Writes what a run has done as the text of a .tg file, and gathers its weights."""

import json
from dataclasses import dataclass
from typing import Any

import torch

from ..trees import Tree
from .core.lessons import Lesson
from .core.run import current
from .core.script import Block, lines_of, names_in, pruned, quoted
from .flow import memos
from .flow.state import Variable
from .inputs import Inputs, constant, default_dtype
from .ops.calls import phrase
from .source.stacks import Frame
from .values.numbers import Number

WEIGHTS_FILE = "weights.safetensors"


@dataclass
class Recording:
    text: str
    tensors: dict[str, torch.Tensor]  # by their keys in WEIGHTS_FILE
    unused_inputs: list[str]
    written: list[torch.Tensor]  # of the model's own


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


def _pruned_for(texts: list[str]) -> tuple[Block, set[str]]:
    used = {name for text in texts for name in names_in(text)}
    return pruned(current().blocks[0], used), used


def _live_part(outputs: list[str], keeps: dict[str, str]) -> tuple[Block, set[str]]:
    """`keeps` has the next value of each state. A state is live if what is live reads it."""
    memos.confirm(lambda: not _pruned_for([*outputs, *keeps.values()])[1].isdisjoint(keeps))
    live: set[str] = set()
    while True:
        block, used = _pruned_for([*outputs, *(keeps[name] for name in live)])
        if keeps.keys() & used <= live:
            return block, used
        live |= keeps.keys() & used


def _declarations(states: list[Variable], used: set[str]) -> tuple[list[str], dict[str, Any]]:
    """Of the weights and the states, and their tensors by key."""
    weights = current().weights.catalogue.tensors.items()
    wanted = [(f"weight {name}", label, x) for name, (label, x) in weights if name in used]
    wanted += [(f"state {v.name}: {v.type_text(False)}", v.label, v.first) for v in states]
    lines: list[str] = []
    stored: dict[str, Any] = {}
    for head, label, x in wanted:
        while label in stored:
            label += "_"
        stored[label] = x
        lines.append(f"{head} = {quoted(WEIGHTS_FILE)}[{quoted(label)}]")
    return lines, stored


def recording_of(
    model: Any, inputs: Inputs, tree: Tree, leaves: Any, kept: list[tuple[Variable, Any]]
) -> Recording:
    """`tree` and `leaves` are the result, and `kept` has the next value of each state."""
    outputs, result = _outputs(tree, leaves)
    keeps = {variable.name: phrase(value) for variable, value in kept}
    block, used = _live_part(outputs, keeps)
    states = [variable for variable, _ in kept if variable.name in used]
    declarations, stored = _declarations(states, used)
    ends = [*outputs, *(f"keep {state.name} = {keeps[state.name]}" for state in states)]
    frames, statements = _annotated(block)
    lines = [
        f"traced_by {quoted('PyTorch ' + torch.__version__)}",
        f"default {default_dtype()}",
        f"signature {quoted(json.dumps(inputs.signature(model, result)))}",
        *frames,
        *(f"{line} @" for line in [*inputs.lines(), *declarations]),
        *statements,
        *(f"{line} @" for line in ends),
    ]
    written = [x for (x,) in current().lessons.all_of(Lesson.IS_STATE).values()]
    return Recording("\n".join(lines) + "\n", stored, inputs.unused(used), written)
