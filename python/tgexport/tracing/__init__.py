"""From a model to a file that the compiler takes. docs/tracing.md says how the parts fit."""

import copy
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import torch
from torch.export import ExportedProgram

from ..errors import UnsupportedError
from ..example import Example, uncompiled
from .core import deriver
from .core.script import quoted
from .inputs import default_dtype
from .recording import WEIGHTS_FILE, Recording
from .tracer import record
from .values import weights


@dataclass
class Trace:
    model: torch.nn.Module
    example: Example
    source: Recording | ExportedProgram
    warnings: list[str] = field(default_factory=list)
    verification: dict[str, Any] | None = None

    @property
    def recording(self) -> Recording | None:
        return self.source if isinstance(self.source, Recording) else None

    def save(self, folder: Path, name: str) -> Path:
        """`name` is the model's, for messages."""
        if isinstance(self.source, ExportedProgram):
            return self._save_program(self.source, folder / "model.pt2", name)
        lines = [f"model {quoted(name)}", *(f"warning {quoted(text)}" for text in self.warnings)]
        lines += [f"verified {quoted(json.dumps(self.verification))}"] * bool(self.verification)
        path = folder / "model.tg"
        path.write_text("\n".join([*lines, self.source.text]), encoding="utf-8")
        weights.save(self.source.tensors, folder / WEIGHTS_FILE)
        return path

    def _save_program(self, program: ExportedProgram, path: Path, name: str) -> Path:
        """An archive has a weight's memory, and would lose the sign of a lazily negated one."""

        def resolved(values: dict[str, Any]) -> dict[str, Any]:
            return {k: v.resolve_neg() if torch.is_tensor(v) else v for k, v in values.items()}

        program = copy.copy(program)
        program._state_dict = resolved(program.state_dict)
        program._constants = resolved(program.constants)
        notes = {  # export/import/pt2/notes.c reads them
            "name": name,
            "warnings": self.warnings,
            "verification": self.verification,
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


def trace_of(
    model: Any, example: Example, flags: list[str], home: Path, most_traces: int = 0
) -> Trace:
    """`flags` are those that the deriver needs, with the SPECs. Their paths begin at `home`."""
    if isinstance(model, ExportedProgram):
        trace, unused = Trace(model.module(), example, model), _unused_inputs(model, example)
    else:
        with deriver.started(flags, home) as started:
            recording = record(module := _as_module(model), example, started, most_traces)
        trace, unused = Trace(module, example, recording), recording.unused_inputs
    trace.warnings += [
        f"the model does not use its input {name}, but each call must still pass it"
        for name in unused
    ]
    return trace
