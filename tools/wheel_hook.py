"""Builds the compiler for `pip install`, and puts it and libtgrt into the wheel."""

import os
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LOADER = "build/shipped/libtgrt.so.0"  # which is built with the compiler
NEEDS = """\
tgexport's compiler could not be built. It needs a C compiler, make, and some libraries:
./bootstrap installs them on Debian or Ubuntu, and names them elsewhere. They are
    {packages}"""


def _packages(root: Path) -> str:
    return subprocess.check_output([root / "bootstrap", "packages"], text=True).strip()


def _build(root: Path, program: str) -> None:
    try:
        subprocess.run(["make", "-s", f"-j{os.cpu_count()}", program], cwd=root, check=True)
    except (OSError, subprocess.CalledProcessError):
        raise SystemExit(NEEDS.format(packages=_packages(root))) from None


class Hook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root, program = Path(self.root), "build/stripped/tgexport"
        if bundled := os.environ.get("TG_BUNDLED"):  # tools/wheel has built it
            build_data["force_include"][str(root / bundled)] = "tgexport/lib"
        else:
            _build(root, program)
        build_data["force_include"][str(root / program)] = "tgexport/bin/tgexport"
        build_data["force_include"][str(root / LOADER)] = "tgexport/lib/libtgrt.so.0"
        platform = os.environ.get("TG_PLATFORM", sysconfig.get_platform().replace("-", "_"))
        build_data["tag"] = f"py3-none-{platform}"
        build_data["pure_python"] = False
