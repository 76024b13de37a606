"""`tgexport.export`. PyTorch is imported only once it is called."""

import os
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from .package import Package, load

StrPath = str | os.PathLike[str]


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
    strict: bool = False,
    trust_trace: bool = False,
    backend: Literal["cc", "tcc"] | None = None,
    precision: Literal["fp32", "bf16x3", "bf16"] = "fp32",
    tune: bool = False,
    tuning: StrPath | None = None,
    op_sources: Sequence[StrPath] = (),
    allow_fallback: bool = False,
) -> Package:
    """Traces a module or a function on an example, or takes an ExportedProgram, and compiles it.

    `dynamic` has SPECs, such as "dim0=batch:1..64"; `dynamic_shapes` is that of torch.export.
    `output` is a .tgx or a .so; without one, no file is left. `samples` are real calls to verify
    with, each a tuple or a dict of keywords. The other options are the command's.
    """
    from .job import Job
    from .samples import samples_in

    if output is not None and Path(output).suffix not in (".tgx", ".so"):
        raise ValueError(f"output must end in .tgx or .so, but is {output}")
    if samples is not None and not verify:
        raise ValueError("samples are for verification, so verify cannot be False")
    values = {"backend": backend, "precision": precision, "tuning": tuning}
    switches = {
        "strict": strict,
        "tune": tune,
        "allow-fallback": allow_fallback,
        "trust-trace": trust_trace,
    }
    flags = [f"--{name}={value}" for name, value in values.items() if value is not None]
    flags += [f"--{name}" for name, is_on in switches.items() if is_on]
    flags += [f"--op-source={path}" for path in op_sources]
    specs = [dynamic] if isinstance(dynamic, str) else list(dynamic)
    with tempfile.TemporaryDirectory(prefix="tgexport-") as folder:
        output = Path(output or Path(folder, "model.so")).absolute()
        job = Job(Path(folder), type(model).__name__, [*flags, f"--output={output}"])
        job.run(model, args, kwargs, specs, dynamic_shapes, verify, samples_in(samples))
        package = load(output)
    for warning in package.manifest["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return package
