"""Keeps what users of this version may have stored or written: record.py FOLDER.

Run it when a format or the ABI gets a new number. What it has written is never changed.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MODEL = """\
dim n = 4096 in 1..4096
input x: float32[n, 32]
weight w = "w.npy"
weight calls = "calls.npy"
add_(calls, 1)
h = linear(x, w)
y = add(h, calls)
output y
"""


def tgexport(*arguments):
    subprocess.run([ROOT / "build/tgexport", *arguments], cwd=folder, check=True)


folder = Path(sys.argv[1]).resolve()
folder.mkdir()
np.save(folder / "w.npy", np.fromfunction(lambda i, j: (i + 2 * j) % 5, (32, 32), dtype="f4"))
np.save(folder / "calls.npy", np.zeros((), "f4"))
(folder / "source.tg").write_text(MODEL)
tgexport("source.tg", "-o", "model.tg")
for name in ("w.npy", "calls.npy", "source.tg"):
    (folder / name).unlink()
tgexport("model.tg", "--tune", "--threads", "1")
tgexport("cache", "export", "tuning.json", "model.tgx")
for header in ("runtime/tgabi.h", "runtime/tgrt.h", "export/import/c/tgexport.h"):
    shutil.copy(ROOT / header, folder)
