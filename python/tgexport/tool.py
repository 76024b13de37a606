"""The compiler, which is a program of its own, and libtgrt."""

import os
import subprocess
import sys
from pathlib import Path

from .errors import FAILED, ConstraintViolation, Error, error_for

_HERE = Path(__file__).parent


def _program() -> str:
    """The wheel has its own. In a checkout, it is the one that `make` built."""
    packaged, built = _HERE / "bin/tgexport", _HERE.parents[1] / "build/tgexport"
    if named := os.environ.get("TGEXPORT"):
        return os.path.abspath(named) if os.sep in named else named  # it may run in another folder
    return str(built if built.exists() and not packaged.exists() else packaged)


def _environment() -> dict[str, str]:
    """Where /proc is not mounted, the program finds the wheel's libraries only by this."""
    return os.environ | {"LD_ORIGIN_PATH": os.path.dirname(_program())}


def loader() -> str:
    """The libtgrt that goes with the compiler, or else the system's."""
    name = "libtgrt.so.0"
    paths = [_HERE.parents[1] / "build/shipped" / name, Path(_program()).parent / "../lib" / name]
    return os.environ.get("TGRT") or str(next(filter(Path.exists, paths), name))


def run(
    arguments: list[str], folder: Path, *, is_shown: bool = False, has_colour: bool = False
) -> str:
    """Runs it in `folder`. Gives what it prints, or shows that. An error then has no text."""
    stream = None if is_shown else subprocess.PIPE
    environment = _environment() | {"CLICOLOR_FORCE": "1" if has_colour else ""}
    try:
        process = subprocess.Popen(
            [_program(), *arguments], stdout=stream, stderr=stream, env=environment, cwd=folder
        )
    except OSError as problem:
        raise Error(f"error: cannot run {_program()}: {problem.strerror}") from None
    with process:
        try:
            said, report = process.communicate()
        finally:
            process.terminate()  # if interrupted; a kill would leave its temporary files
    if process.returncode:
        status = process.returncode if 0 < process.returncode <= 6 else FAILED
        text = (report or b"").decode(errors="replace").rstrip()
        raise error_for(status, text, ConstraintViolation)
    return (said or b"").decode(errors="replace")


def start(arguments: list[str], folder: Path) -> subprocess.Popen[str]:
    """With pipes for all its streams."""
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            [_program(), *arguments],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=_environment(),
            cwd=folder,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as problem:
        raise Error(f"error: cannot run {_program()}: {problem.strerror}") from None


def main() -> None:
    """The `tgexport` command. Unless an environment is active, it traces with this Python."""
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    os.execve(_program(), ["tgexport", *sys.argv[1:]], _environment())
