"""What the compiler runs for `tgexport model.py`. Its one argument is the request, as JSON."""

import contextlib
import importlib.util
import json
import os
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

from .errors import BAD_ARGUMENT, FAILED, Error, error_for


def _build(path: Path, name: str) -> tuple[Any, Any]:
    sys.path.insert(0, str(path.resolve().parent))
    sys.argv = [str(path)]
    module_name = path.stem if path.stem not in sys.modules else "__tgexport_model__"
    spec = importlib.util.spec_from_file_location(module_name, path)
    assert spec and spec.loader
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    function = getattr(module, name, None)
    shape = "(module, example_inputs)"
    if not callable(function):
        problem = f"{path} has no function {name}: define one that returns {shape}"
        raise error_for(BAD_ARGUMENT, f"error: {problem}, or name another as {path}:NAME")
    built = function()
    if not isinstance(built, tuple | list) or len(built) != 2:
        problem = f"{name}() in {path} must return {shape}, not a {type(built).__name__}"
        raise error_for(BAD_ARGUMENT, f"error: {problem}")
    return built[0], built[1]


def _serve(request: dict[str, Any]) -> None:
    from .course import Job

    path = Path(request["path"])
    with (
        tempfile.TemporaryDirectory(prefix="tgexport-") as folder,
        contextlib.redirect_stdout(sys.stderr),  # which is for results, whatever the model prints
    ):
        model, inputs = _build(path, request["function"])
        job = Job(Path(folder), path.name, request["flags"], request["command"], is_shown=True)
        job.run(model, inputs, None, request["dynamic"], None, request["verifies"])


def _report(request: dict[str, Any], status: int, text: str) -> int:
    if text and "--json" in request["flags"]:
        text = text.removeprefix("error: ")
        print(json.dumps({"ok": False, "status": status, "error": text, "violations": []}))
    elif text:
        print(text, file=sys.stderr)
    return status


def main() -> int:
    request = json.loads(sys.argv[1])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(FAILED))  # which removes the temporary files
    try:
        _serve(request)
    except Error as error:
        return _report(request, error.status, str(error))
    except Exception as problem:
        frames = problem.__traceback__
        while frames and frames.tb_frame.f_code.co_filename.startswith(
            (os.path.dirname(__file__), "<frozen")
        ):
            frames = frames.tb_next
        lines = traceback.format_exception(type(problem), problem, frames or problem.__traceback__)
        return _report(
            request, FAILED, f"error: {request['path']} failed\n{''.join(lines).rstrip()}"
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
