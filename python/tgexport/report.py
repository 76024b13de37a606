"""`package.report`."""

import html
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import tool


@dataclass(frozen=True)
class Report:
    """A notebook shows the page."""

    path: Path

    def _repr_html_(self) -> str:
        page = html.escape(self.path.read_text(encoding="utf-8"))
        looks = 'title="tgexport" style="width: 100%; height: 640px; border: 0"'
        return f'<iframe {looks} sandbox="allow-scripts" srcdoc="{page}"></iframe>'


def _as_array(leaf: Any) -> Any:
    """The command takes bfloat16 as float32."""
    if isinstance(leaf, bytes | bytearray):
        return np.frombuffer(leaf, np.uint8)
    if hasattr(leaf, "detach"):
        leaf = leaf.detach().resolve_conj().resolve_neg()
        return (leaf.float() if "bfloat16" in str(leaf.dtype) else leaf).numpy()
    return np.asarray(leaf)


def write_report(path: Path, source: str, name: str, leaves: Any, flags: list[str]) -> Report:
    """`source` is where the package can be read, and `name` what it is called."""
    with tempfile.TemporaryDirectory(prefix="tgexport-") as folder:
        Path(folder, name).symlink_to(source)
        inputs = [f"{index}.npy" for index in range(len(leaves))]
        for file, leaf in zip(inputs, leaves, strict=True):
            np.save(Path(folder, file), _as_array(leaf))
        tool.run(
            ["report", *flags, f"--output={path.absolute()}", f"./{name}", *inputs], Path(folder)
        )
    return Report(path.absolute())
