"""The course of an export: trace, build a trial package, compare that with the model, publish."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch.export import ExportedProgram

from . import tool
from .entry import Entries, Entry
from .errors import BAD_ARGUMENT, UnsupportedError, blaming, error_for
from .example import Example, Subject
from .flags import is_for_trials, quantised_precision
from .package import Package, load
from .progress import Progress
from .samples import Samples, examples_of, samples_in
from .samples import save as save_samples
from .tracing import Trace, save, traces_of
from .tracing.axes import specs_of
from .verification import Verifier
from .verification.chance import SEED
from .verification.comparison import Sides


@contextlib.contextmanager
def _evaluating(models: list[Any]) -> Iterator[bool]:
    """Gives whether one was in training mode, which it is put back into afterwards."""
    training = [
        m for model in models if hasattr(model, "modules") for m in model.modules() if m.training
    ]
    for module in training:
        module.training = False
    try:
        yield bool(training)
    finally:
        for module in training:
            module.training = True


def _subject_of(name: str | None, entry: Entry) -> Subject:
    with blaming(name):
        function = entry.function
        if name and isinstance(function, ExportedProgram):  # only a trace can share with others
            raise UnsupportedError(
                "error: it is an ExportedProgram\n  fix: give the model that it came from"
            )
        example = Example.of(function, entry.args, entry.kwargs)
        return Subject(
            function, example, [*specs_of(entry.dynamic_shapes, example), *entry.specs], name
        )


@dataclass
class Job:
    folder: Path  # for temporary files
    name: str  # of the model, for messages
    flags: list[str]
    command: str | None = None  # check, explain or report, instead of an export
    is_shown: bool = False  # whether the compiler prints to this process's streams
    max_traces: int = 0
    home: Path = field(default_factory=Path.cwd)  # of the flags' paths, wherever the model goes
    inputs: list[str] = field(default_factory=list)  # for a report to time

    def run(self, entries: Entries, verifies: bool) -> None:
        with Progress() as progress:
            self._run(entries, verifies, progress)

    def _run(self, entries: Entries, verifies: bool, progress: Progress) -> None:
        progress.doing = "tracing"
        samples = [samples_in(entry.samples) for entry in entries.values()]
        if precision := quantised_precision(self.flags):
            samples = [list(given) for given in samples]
        if precision == "int8" and not any(samples):
            raise error_for(BAD_ARGUMENT, SAMPLES_ERROR)
        subjects = [_subject_of(*item) for item in entries.items()]
        with _evaluating(
            [subject.owner if subject.entry else subject.function for subject in subjects]
        ) as was_training:
            traces = self._traces(subjects)
            if was_training:
                traces[0].warnings.insert(0, TRAINING_WARNING)
            if verifies and not self.command:
                progress.doing = "comparing the package with the model"
                self._verify(traces, samples)
        arguments = [*filter(None, [self.command]), *self.flags]
        if precision:
            arguments.append(f"--samples={self._folder_of(samples, traces)}")
        progress.doing = "calibrating and compiling" if precision else "compiling"
        if self.is_shown:  # the compiler shows its own
            progress.end()
        self._compile(traces, arguments, self.is_shown)

    @property
    def _trial_flags(self) -> list[str]:
        """A trial is in float32. The compiler then measures how far integers are from that."""
        flags = [*filter(is_for_trials, self.flags)]
        return [*flags, "--precision=fp32"] if quantised_precision(flags) else flags

    def _folder_of(self, samples: list[Samples], traces: list[Trace]) -> Path:
        """An entry point that has none has its example."""
        for position, (trace, given) in enumerate(zip(traces, samples, strict=True)):
            with blaming(trace.subject.entry):
                calls = [
                    call for _, call in examples_of(given, trace.subject.function, trace.example)
                ]
            save_samples(calls or [trace.example], self.folder / f"samples/@{position}")
        return self.folder / "samples"

    def _traces(self, subjects: list[Subject]) -> list[Trace]:
        return traces_of(subjects, self._trial_flags, self.home, self.max_traces)

    def _verify(self, traces: list[Trace], samples: list[Samples]) -> None:
        package = self._trial_package(traces)
        for trace, given in zip(traces, samples, strict=True):
            with blaming(trace.subject.entry):
                calls = examples_of(given, trace.subject.function, trace.example)
                verifier = Verifier(Sides(traces, trace, package), self._rebuilt)
                trace.verification = verifier.run(calls)

    def _rebuilt(self, subject: Subject) -> Package:
        return self._trial_package(self._traces([subject]))

    def _run_tool(self, arguments: list[str], is_shown: bool) -> None:
        has_colour = self.is_shown and sys.stderr.isatty()
        tool.run(arguments, self.home, is_shown=is_shown, has_colour=has_colour)

    def _compile(self, traces: list[Trace], arguments: list[str], is_shown: bool) -> None:
        subject, path = traces[0].subject, save(traces, self.folder, self.name)
        flags = [] if subject.entry else subject.flags
        self._run_tool([*arguments, *flags, str(path), *self.inputs], is_shown)

    def _trial_package(self, traces: list[Trace]) -> Package:
        path = self.folder / "trial.so"
        self._compile(traces, [*self._trial_flags, f"--output={path}"], is_shown=False)
        package = load(path, seed=SEED)
        path.unlink()  # so its room is free once the package is
        return package


TRAINING_WARNING = (
    "the model is in training mode, and was exported in evaluation mode: call model.eval() first"
)
SAMPLES_ERROR = (
    "error: int8 needs real inputs to calibrate on\n"
    '  fix: give some dozens of calls as samples=[(x,), ...]; or take "w8", which works without'
)
