"""What the command and the loaders do to the files and the machine around them."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from caller import FIXTURES, ROOT, TOOL, Failure, run, tgexport
from PIL import Image


def identity(folder, shape, dtype="uint8"):
    dims = [f"dim {size}" for size in shape.split(", ") if not size.isdigit()]
    lines = [*dims, f"input x: {dtype}[{shape}]", "y = clone(x)", "output y"]
    (folder / "m.tg").write_text("\n".join(lines))
    tgexport("m.tg", "--backend", "tcc", cwd=folder)


def passed_through(folder, file):
    tgexport("run", "m.tgx", file, cwd=folder)
    return np.load(folder / "0.npy")


def test_run_replaces_none_of_its_inputs(tmp_path):
    identity(tmp_path, "n")
    Image.new("L", (2, 2)).save(tmp_path / "0.png")
    np.save(tmp_path / "kept.npy", np.uint8([1, 2]))
    (tmp_path / "out").mkdir()
    os.link(tmp_path / "kept.npy", tmp_path / "out/0.npy")
    for arguments in (["0.png"], ["x=kept.npy", "-o", "out"]):
        with pytest.raises(Failure, match="status 2.*would replace the input"):
            tgexport("run", "m.tgx", *arguments, cwd=tmp_path)
    assert not (tmp_path / "0.npy").exists()


def test_run_takes_a_picture_as_it_is_seen(tmp_path):
    pixels = np.uint8([[[255, 0, 0], [0, 0, 255], [0, 255, 0]]])
    exif = Image.Exif()
    exif[274] = 6  # to be turned clockwise
    Image.fromarray(pixels).quantize().save(tmp_path / "palette.png", exif=exif)
    Image.fromarray(pixels[..., 0]).save(tmp_path / "grey.png")
    upright = np.rot90(pixels, -1).transpose(2, 0, 1).tolist()
    for shape in ("3, h, w", "channels, h, w"):
        identity(tmp_path, shape)
        assert passed_through(tmp_path, "palette.png").tolist() == upright
    identity(tmp_path, "n, h, w")
    assert passed_through(tmp_path, "grey.png").tolist() == [[[255, 0, 0]]]
    with pytest.raises(Failure, match="has colours.*may be a batch"):
        passed_through(tmp_path, "palette.png")


@pytest.fixture(scope="module")
def heavy(tmp_path_factory):
    layers = [torch.nn.Linear(2048, 2048) for _ in range(4)] + [torch.nn.Linear(2048, 20000)]
    path = tmp_path_factory.mktemp("heavy") / "model.pt2"
    torch.export.save(
        torch.export.export(torch.nn.Sequential(*layers), (torch.ones(2, 2048),)), path
    )
    return path


@pytest.mark.parametrize("flags", [["-om.so"], ["-om.tgx", "--backend=tcc"], ["-om.a"]])
def test_an_export_holds_the_weights_about_once(heavy, flags, tmp_path):
    """No process may grow past that, and no file is written that is not the output."""
    probe = """if True:
        import resource, subprocess, sys
        subprocess.run(sys.argv[1:], check=True)
        written = dict(line.split(": ") for line in open("/proc/self/io"))["wchar"]
        print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024, written)"""
    said = run(sys.executable, "-c", probe, TOOL, heavy, *flags, cwd=tmp_path)
    peak, written = (int(number) / heavy.stat().st_size for number in said.split()[-2:])
    assert peak < 1.5
    assert 1 <= written < 1.1


def test_a_model_that_changes_during_its_export_is_not_mixed_up(tmp_path):
    (model := tmp_path / "m.pt2").write_bytes((FIXTURES / "perceptron.pt2").read_bytes())
    (tmp_path / "cc").write_text(f'#!/bin/sh\necho >>"{model}"\nexec cc "$@"\n')
    (tmp_path / "cc").chmod(0o755)
    with pytest.raises(Failure, match="m.pt2 changed while"):
        tgexport(model, cwd=tmp_path, env=os.environ | {"CC": "./cc"})
    assert not (tmp_path / "m.tgx").exists()


# Each runs a shell's command, and then opens a package. NumPy may itself need /proc to start.
LOADERS = {
    "libtgrt": ["sh", "-c", f'eval "$0" && exec "{TOOL}" bench "$1"'],
    "Python": [
        sys.executable,
        "-c",
        "import os, sys, tgexport; os.system(sys.argv[1]); tgexport.load(sys.argv[2])",
    ],
}


@pytest.mark.parametrize("loader", LOADERS)
@pytest.mark.parametrize(
    ("setup", "package", "cause"),
    [
        ("mount -t tmpfs -o noexec none place && cp m.so place", "place/m.so", "mounted noexec"),
        ("mount -t tmpfs none /proc", "m.tgx", "/proc is not mounted"),
    ],
)
def test_what_keeps_a_package_from_loading_is_named(loader, setup, package, cause, tmp_path):
    (tmp_path / "place").mkdir()
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path]).returncode:
        pytest.skip("this user may not mount")
    for output in ("m.so", "m.tgx"):
        tgexport(FIXTURES / "perceptron.pt2", "-o", output, cwd=tmp_path)
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    with pytest.raises(Failure, match=cause):
        run("unshare", "-rm", *LOADERS[loader], setup, package, cwd=tmp_path, env=environment)


GERMAN_TRACER = """
#include <locale.h>
#include <string.h>
#include "tgexport.h"

int main(void)
{
    if (!setlocale(LC_ALL, "de_DE.UTF-8"))
        return 9;
    tg_tracer *t = tg_tracer_new();
    const char *x = tg_tracer_op(t, "add(%s, %g)", tg_tracer_input(t, "x", "float32[1]"), 0.5);
    tg_tracer_output(t, "y", tg_tracer_op(t, "mul(%s, 1.5)", x));
    return tg_tracer_save(t, "m.tg") || strcmp(localeconv()->decimal_point, ",");
}
"""


def test_the_c_tracer_ignores_the_locale(tmp_path):
    run("localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8")
    (tmp_path / "main.c").write_text(GERMAN_TRACER)
    library = [f"-L{TOOL.parent}", f"-Wl,-rpath,{TOOL.parent}", "-ltgexport"]
    run("cc", f"-I{ROOT}/export/import/c", "main.c", *library, cwd=tmp_path)
    run("./a.out", cwd=tmp_path, env={"LOCPATH": str(tmp_path)})
    tgexport("m.tg", cwd=tmp_path)
    np.save(tmp_path / "x.npy", np.float32([1]))
    assert passed_through(tmp_path, "x.npy").tolist() == [2.25]
