"""From a model to a file that the compiler takes. docs/tracing.md says how the parts fit."""

import contextlib
import copy
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import torch
from torch.export import ExportedProgram

from ..errors import UnsupportedError, blaming
from ..example import Example, Subject, uncompiled
from .core import deriver
from .core.script import quoted
from .inputs import default_dtype
from .recording import WEIGHTS_FILE, Recording
from .tracer import EntryTracer, record
from .values import weights


@dataclass
class Trace:
    """Of one entry point."""

    subject: Subject
    model: torch.nn.Module
    source: Recording | ExportedProgram
    warnings: list[str] = field(default_factory=list)
    verification: dict[str, Any] | None = None

    @property
    def example(self) -> Example:
        return self.subject.example

    @property
    def recording(self) -> Recording | None:
        return self.source if isinstance(self.source, Recording) else None


def _lines_of(trace: Trace, recording: Recording) -> list[str]:
    lines = []
    if trace.subject.entry:
        lines += [
            f"entry {quoted(trace.subject.entry)}",
            *(f"dynamic {quoted(spec)}" for spec in recording.specs),
        ]
    lines += [f"warning {quoted(text)}" for text in trace.warnings]
    lines += [f"verified {quoted(json.dumps(trace.verification))}"] * bool(trace.verification)
    return [*lines, recording.text]


def save(traces: list[Trace], folder: Path, name: str) -> Path:
    """`name` is the model's, for messages."""
    lines = [f"model {quoted(name)}"]
    tensors: dict[str, torch.Tensor] = {}
    for trace in traces:
        if isinstance(trace.source, ExportedProgram):
            return _save_program(trace, trace.source, folder / "model.pt2", name)
        lines += _lines_of(trace, trace.source)
        tensors |= trace.source.tensors
    path = folder / "model.tg"
    path.write_text("\n".join(lines), encoding="utf-8")
    weights.save(tensors, folder / WEIGHTS_FILE)
    return path


def _save_program(trace: Trace, program: ExportedProgram, path: Path, name: str) -> Path:
    """An archive has a weight's memory, and would lose the sign of a lazily negated one."""

    def resolved(values: dict[str, Any]) -> dict[str, Any]:
        return {
            k: v.resolve_neg().resolve_conj() if torch.is_tensor(v) else v
            for k, v in values.items()
        }

    program = copy.copy(program)
    program._state_dict = resolved(program.state_dict)
    program._constants = resolved(program.constants)
    notes = {  # export/import/pt2/notes.c reads them
        "name": name,
        "warnings": trace.warnings,
        "verification": trace.verification,
        "default_dtype": default_dtype(),
    }
    torch.export.save(program, path, extra_files={"tgexport.json": json.dumps(notes)})
    return path


def _as_module(function: Any) -> torch.nn.Module:
    if isinstance(function, torch.jit.ScriptModule | torch.jit.ScriptFunction):
        raise UnsupportedError("error: TorchScript cannot be traced: give the model it came from")
    if isinstance(function, torch.nn.Module):
        return cast(torch.nn.Module, uncompiled(function))
    module = torch.nn.Module().eval()
    module.forward = function
    return module


def _unused_inputs(program: ExportedProgram, example: Example) -> list[str]:
    nodes = [node for node in program.graph.nodes if node.op == "placeholder"]
    specs = program.graph_signature.input_specs
    given = [n for n, spec in zip(nodes, specs, strict=True) if spec.kind.name == "USER_INPUT"]
    leaves = zip(example.names, example.leaves, given, strict=False)
    return [name for name, leaf, node in leaves if torch.is_tensor(leaf) and not node.users]


def _warnings_of(unused: list[str]) -> list[str]:
    return [
        f"the model does not use its input {name}, but each call must still pass it"
        for name in unused
    ]


def traces_of(
    subjects: list[Subject], flags: list[str], home: Path, most_traces: int = 0
) -> list[Trace]:
    """`flags` are those that the deriver needs beside the SPECs. Their paths begin at `home`."""
    if isinstance(program := subjects[0].function, ExportedProgram):
        unused = _unused_inputs(program, subjects[0].example)
        return [Trace(subjects[0], program.module(), program, _warnings_of(unused))]
    with contextlib.ExitStack() as stack:
        entries = []
        for subject in subjects:
            with blaming(subject.entry):
                started = stack.enter_context(deriver.started([*flags, *subject.flags], home))
                entries.append(EntryTracer(subject, _as_module(subject.function), started))
        recordings = record(entries, most_traces)
    return [
        Trace(entry.subject, entry.model, recording, _warnings_of(recording.unused_inputs))
        for entry, recording in zip(entries, recordings, strict=True)
    ]
