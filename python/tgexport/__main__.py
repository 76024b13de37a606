"""What the compiler runs for `tgexport model.py`. Its one argument is the request, as JSON."""

import contextlib
import json
import os
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

from .entry import Entry, entries_of
from .errors import FAILED, Error, expect_recent_pytorch
from .model_file import build

OWN_EXIT = 80  # is added to the status: aot/commands/python.c says why


def _serve(request: dict[str, Any]) -> None:
    expect_recent_pytorch()
    from .job import Job
    from .samples import samples_in

    path = Path(request["path"])
    with (
        tempfile.TemporaryDirectory(prefix="tgexport-") as folder,
        contextlib.redirect_stdout(sys.stderr),  # which is for results, whatever the model prints
    ):
        options = {name: request[name] for name in ("flags", "command", "max_traces", "inputs")}
        job = Job(Path(folder), path.name, is_shown=True, **options)
        samples = None if request["samples"] is None else samples_in(request["samples"])
        model, inputs = build(path, request["function"])
        job.run(
            entries_of(Entry(model, inputs, dynamic=request["dynamic"], samples=samples)),
            request["verifies"],
        )


def _report(request: dict[str, Any], status: int, text: str) -> int:
    if text and request["failure"]:
        Path(request["failure"]).write_text(text.removeprefix("error: "), "utf-8", "replace")
    if text and "--json" in request["flags"]:
        text = text.removeprefix("error: ")
        print(json.dumps({"ok": False, "status": status, "error": text, "violations": []}))
    elif text:
        print(text, file=sys.stderr)
    return status


def main() -> int:
    request = json.loads(sys.argv[1])
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so temporary files are removed
    try:
        _serve(request)
    except Error as error:
        return _report(request, error.status, str(error))
    except KeyboardInterrupt:
        return FAILED
    except (Exception, SystemExit) as problem:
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
    sys.exit(OWN_EXIT + main())
