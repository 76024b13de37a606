"""`tgexport.export`. PyTorch is imported only once it is called."""

import os
import platform
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .entry import Entry, entries_of
from .errors import expect_recent_pytorch, without_own_frames
from .flags import arguments_for, quantised_precision
from .package import Package, Unloaded, load

StrPath = str | os.PathLike[str]


@without_own_frames
def export(
    model: Any,
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic: str | Sequence[str] = (),
    dynamic_shapes: Any = None,
    output: StrPath | None = None,
    verify: bool = True,
    samples: Iterable[Any] | StrPath | None = None,
    op_sources: Sequence[StrPath] = (),
    max_traces: int = 0,
    metadata: Mapping[str, object] | None = None,
    **options: Any,
) -> Package:
    """Traces a module or a function on an example, or takes an ExportedProgram, and compiles it.

    For several entry points, `model` is a dict of `Entry` by name.
    `dynamic` has SPECs, such as "dim0=batch:1..64"; `dynamic_shapes` is that of torch.export.
    `output` is a .tgx or a .so; without one, no file is left. `samples` are real calls to
    verify with and to calibrate integers on, each a tuple or a dict of keywords. `metadata` has
    keys of your own for the manifest, whose values are kept as text. The other options are the
    command's flags, as in strict=True, precision="w8", max_error=0.05, prefix="net" or
    target="aarch64-linux-gnu".
    """
    expect_recent_pytorch()
    from .job import Job

    if output is not None and Path(output).suffix not in (".tgx", ".so"):
        raise ValueError(f"output must end in .tgx or .so, but is {output}")
    whole = Entry(
        model, args, kwargs, dynamic=dynamic, dynamic_shapes=dynamic_shapes, samples=samples
    )
    entries = entries_of(whole)
    if any("=" in key or not key for key in metadata or ()):
        raise ValueError("a key of metadata cannot be empty, or have '=' in it")
    pairs = [f"{key}={value}" for key, value in (metadata or {}).items()]
    flags = [
        *arguments_for(options),
        *arguments_for({"op_source": [*op_sources], "metadata": pairs}),
    ]
    has_samples = any(entry.samples is not None for entry in entries.values())
    if has_samples and not verify and not quantised_precision(flags):
        raise ValueError("samples are for verification, so verify cannot be False")
    is_foreign = not str(options.get("target") or platform.machine()).startswith(platform.machine())
    if is_foreign and output is None:
        raise ValueError("a package for another target needs an output")
    with tempfile.TemporaryDirectory(prefix="tgexport-") as folder:
        output = Path(output or Path(folder, "model.tgx")).absolute()
        job = Job(
            Path(folder),
            type(model).__name__ if None in entries else "the model",
            [*flags, f"--output={output}"],
            max_traces=max_traces,
        )
        job.run(entries, verify)
        package = Unloaded(output) if is_foreign else load(output)
    for warning in package.manifest["warnings"]:
        warnings.warn(warning, stacklevel=3)
    return package
