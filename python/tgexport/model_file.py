"""Gets a model and its example from a user's Python file."""

import importlib
import importlib.util
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import BAD_ARGUMENT, error_for


def _loaded_as(name: str, path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _imported(path: Path) -> ModuleType:
    """As `python -m` would, from the folder above its package. Its neighbours can be imported by
    their own names too, as from a script."""
    root, here = path.parent, Path.cwd()
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root = root.parent
    is_in_package = root != path.parent
    sys.path[:0] = [str(root), str(here)]
    sys.path.append(str(path.parent))
    # A folder without __init__.py is a package too, if it is named from here.
    folders = path.parent.relative_to(here if not is_in_package and here in path.parents else root)
    package = ".".join(folders.parts) if all(map(str.isidentifier, folders.parts)) else ""
    if is_in_package:
        importlib.import_module(package)
    name = package if is_in_package and path.stem == "__init__" else f"{package}.{path.stem}"
    known = sys.modules.get(name := name.lstrip("."))
    if known and getattr(known, "__file__", None) == str(path):
        return known
    return _loaded_as(f"{name}_of_tgexport" if known else name, path)


def build(path: Path, name: str) -> tuple[Any, Any]:
    """Calls the file's function of that name."""
    sys.argv = [str(path)]
    function = getattr(_imported(path.resolve()), name, None)
    shape = "(module, example_inputs) or a dict of tgexport.Entry"
    if not callable(function):
        problem = f"{path} has no function {name}: define one that returns {shape}"
        raise error_for(BAD_ARGUMENT, f"error: {problem}, or name another as {path}:NAME")
    built = function()
    if isinstance(built, Mapping):
        return built, ()
    if not isinstance(built, tuple | list) or len(built) != 2:
        problem = f"{name}() in {path} must return {shape}, not a {type(built).__name__}"
        raise error_for(BAD_ARGUMENT, f"error: {problem}")
    return built[0], built[1]
