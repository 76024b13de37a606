"""Libraries for other machines and other builds."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from caller import ARM, FIXTURES, ROOT, Caller, Failure, emulated, program, run, tgexport
from recordings import assert_replays, good_call

RECORDED = sorted(
    path.stem
    for path in FIXTURES.glob("*.npz")
    if path.with_suffix(".pt2").exists() and not path.stem.startswith("pytorch_")
)
OP_SOURCE = """
#include <assert.h>
#include "tgabi.h"
int helper(int x) { return 2 * x; }
tg_status my_twice(tg_custom_call *call)
{
    const DLTensor *x = &call->arguments[0].tensor;
    assert(x->ndim == 1);
    int *y = call->result(call, 0, x->dtype, 1, x->shape);
    for (int64_t i = 0; y && i < x->shape[0]; i++)
        y[i] = helper(((int *)x->data)[i]);
    return TG_OK;
}
"""
OP_MODEL = "input x: int32[3]\ny: int32[3] = my.twice(x)\noutput y\n"


def custom_model(folder):
    (folder / "m.tg").write_text(OP_MODEL)
    (folder / "op.c").write_text(OP_SOURCE)
    return [folder / "m.tg", "--op-source", folder / "op.c"]


def assert_doubles(library, command=None):
    with Caller(library, command) as call:
        assert call([np.int32([1, -2, 3])])[0].tolist() == [2, -4, 6]


def test_aarch64_gives_pytorchs_answers(tmp_path):
    for name in RECORDED:
        tgexport(
            FIXTURES / f"{name}.pt2",
            "--target",
            ARM,
            "--trust-trace",
            "-o",
            tmp_path / f"{name}.so",
        )
        assert_replays(name, tmp_path / f"{name}.so")
    first = (tmp_path / f"{name}.so").rename(tmp_path / "first.so")
    tgexport(
        FIXTURES / f"{name}.pt2", "--target", ARM, "--trust-trace", "-o", tmp_path / f"{name}.so"
    )
    assert first.read_bytes() == (tmp_path / f"{name}.so").read_bytes()
    assert "fmla\tv" in run(f"{ARM}-objdump", "-d", tmp_path / "perceptron.so")
    with pytest.raises(Failure, match="status 4.*is for aarch64"):
        tgexport("bench", tmp_path / "perceptron.so")
    tgexport(*custom_model(tmp_path), "--target", ARM, "-o", tmp_path / "custom.so")
    assert_doubles(tmp_path / "custom.so")


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (["--target", "riscv64-linux-gnu"], "status 4.*aarch64-linux-gnu, not riscv64"),
        (["--target", ARM, "--backend", "tcc"], "status 4.*use --backend cc"),
        (["--target", ARM, "--tune"], "status 2.*--tune times this machine"),
        (["--target", ARM], "status 1.*there is no aarch64-linux-gnu-gcc"),
        (["-o", "m.a"], "status 1.*there is no C compiler"),
        (["--prefix", "a-b"], "status 2.*--prefix takes"),
        (["--prefix", "tg"], "status 2.*tgexport's own"),
        (["--emit-source", "."], "status 1.*did not write ./model.c"),
    ],
)
def test_what_cannot_be_built_is_explained(flags, problem, tmp_path):
    (tmp_path / "model.c").write_text("mine")
    with pytest.raises(Failure, match=problem):
        tgexport(FIXTURES / "perceptron.pt2", *flags, cwd=tmp_path, env={"PATH": ""})
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("model.c", "mine")]


def test_emitted_sources_build_by_themselves(tmp_path):
    """For aarch64, which has the fewest kernels to compile."""
    folder = tmp_path / "sources é"
    command = emulated(program(f"{ARM}-gcc"), folder / "model.so")
    tgexport(FIXTURES / "convolutions.pt2", "--trust-trace", "--emit-source", folder, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == [folder]
    run("make", "-j2", f"CC={ARM}-gcc", cwd=folder)
    assert_replays("convolutions", folder / "model.so", command)

    (folder / "notes").write_text("mine")
    (folder / "objects").rename(tmp_path / "objects")
    tgexport(*custom_model(tmp_path), "--emit-source", folder, "--target", ARM, "--prefix", "two")
    assert (folder / "notes").read_text() == "mine"
    (tmp_path / "objects").rename(folder / "objects")
    for source in folder.glob("runtime/**/*.*"):  # so that it is not compiled again
        os.utime(source, (0, 0))
    run("make", "model.so", "model.a", cwd=folder)
    assert_doubles(folder / "model.so", command)
    assert {name[:4] for name in defined(f"{ARM}-nm", folder / "model.a")} == {"two_"}


def defined(nm, library):
    return re.findall(r"^\w+ [A-Z] (\w+)", run(nm, "-g", library), re.MULTILINE)


TWO_MODELS = """
#include <stdio.h>
#include "first.h"
#include "second.h"

int main(void)
{
    float x[] = {%s};
    int counts[] = {1, -2, 3};
    int64_t shape[] = {1, 7}, three = 3;
    DLTensor inputs[] = {{x, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape},
                         {counts, {kDLCPU, 0}, 1, {kDLInt, 32, 1}, &three}}, y[2];
    tg_instance *a, *b;
    if (one_instance_new(NULL, &a) || two_instance_new(NULL, &b) ||
        one_instance_run(a, inputs, ONE_INPUT_COUNT, y, 1) ||
        two_instance_run(b, inputs + 1, TWO_INPUT_COUNT, y + 1, 1))
        return 1;
    printf("%%.7f %%d", ((float *)y[0].data)[2], ((int *)y[1].data)[1]);
    one_instance_free(a);
    two_instance_free(b);
}
"""


@pytest.mark.parametrize(
    ("kind", "backend", "language"), [("a", "cc", "c"), ("a", "cc", "c++"), ("so", "tcc", "c")]
)
def test_prefixed_models_link_into_one_program(kind, backend, language, tmp_path):
    first, second = tmp_path / f"first.{kind}", tmp_path / f"second.{kind}"
    tgexport(FIXTURES / "perceptron.pt2", "-o", first, "--prefix", "one", "--backend", backend)
    tgexport(*custom_model(tmp_path), "-o", second, "--prefix", "two_")
    (x,), (scores,) = good_call("perceptron")
    (tmp_path / "main").write_text(TWO_MODELS % ", ".join(f"{v:.9e}f" for v in x[0]))
    sources = ["-x", language, "main", "-x", "none", first, second]
    run("cc", *sources, "-lm", "-pthread", "-o", "both", cwd=tmp_path)
    score, count = run(tmp_path / "both").split()
    assert (float(score), count) == (pytest.approx(scores[0, 2], abs=1e-5), "-4")
    if kind == "a":
        assert {name.partition("_")[0] for name in defined("nm", second)} == {"two"}


def test_a_library_runs_with_nothing_but_glibc(tmp_path):
    chroot = [*([] if os.geteuid() == 0 else ["unshare", "-r"]), "chroot"]
    if subprocess.run([*chroot, "/", "true"]).returncode:
        pytest.skip("this user may not change the root")
    tgexport(FIXTURES / "heavy_layers.pt2", "--trust-trace", "-o", tmp_path / "model.so")
    (tmp_path / "model.h").unlink()
    shutil.copy(program(), tmp_path / "caller")
    needed = set(re.findall(r"(/\S+) \(0x", run("ldd", tmp_path / "model.so")))
    assert {Path(p).name for p in needed} == {
        "libc.so.6",
        "libm.so.6",
        "libpthread.so.0",
        "ld-linux-x86-64.so.2",
    }
    for path in needed:
        (tmp_path / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / path[1:])
    assert_replays(
        "heavy_layers", tmp_path / "model.so", [*chroot, tmp_path, "/caller", "/model.so"]
    )


EVERY_KIND_OF_IMPORT = """
dim n
input f: uint8[n]
input x: float32[300, 300]
image = decode_image(f, 3)
file = encode_png(image, 6)
write_file("out.png", file)
again = read_file("out.png")
noise = rand([300])
y = matmul(x, x)
wide = to(y, float64)
"""


@pytest.mark.parametrize("flags", [["--backend", "cc"], ["--backend", "tcc"], ["--target", ARM]])
def test_a_library_asks_for_glibc_2_17_at_most(flags, tmp_path):
    lines = EVERY_KIND_OF_IMPORT.splitlines()
    lines = [line for line in lines if ARM not in flags or not re.search("image|file", line)]
    for value in ("y", "wide"):
        for op in ("exp", "exp2", "log", "log2", "log10", "sinh", "acos", "atanh", "expm1"):
            lines += [f"{op}_{value} = {op}({value})", f"output {op}_{value}"]
        for op in ("pow", "hypot", "fmod", "atan2"):
            lines += [f"{op}_{value} = {op}({value}, {value})", f"output {op}_{value}"]
    (tmp_path / "m.tg").write_text("\n".join(lines))
    assert "glibc 2.17 or" in tgexport(tmp_path / "m.tg", "-o", tmp_path / "m.so", *flags)
    needs = run("readelf", "--version-info", tmp_path / "m.so")
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) == 17


def test_what_an_op_needs_of_a_newer_glibc_is_said(tmp_path):
    model = custom_model(tmp_path)
    newer = "#include <sys/random.h>\nlong fill(void *to) { return getrandom(to, 1, 0); }\n"
    (tmp_path / "op.c").write_text(OP_SOURCE + newer)
    assert "glibc 2.25 or" in tgexport(*model, "-o", tmp_path / "m.so")
    assert_doubles(tmp_path / "m.so")


def test_a_linker_that_packs_relocations_needs_a_newer_glibc(tmp_path):
    settings = os.environ | {"CC": "gcc -Wl,-z,pack-relative-relocs"}
    model = ROOT / "tests/fixtures/convolutions.pt2"
    assert "glibc 2.36 or" in tgexport(model, "-o", tmp_path / "m.so", env=settings)


def large_table(folder, rows):
    """A model that looks up rows of 1 KiB. The last has ones; the rest of the file is a hole."""
    table = np.lib.format.open_memmap(folder / "table.npy", "w+", np.float32, (rows, 256))
    table[-1] = 1
    lines = [
        "input i: int64[2]",
        'weight table = "table.npy"',
        "y = embedding(table, i)",
        "output y",
    ]
    (folder / "m.tg").write_text("\n".join(lines))
    return folder / "m.tg"


@pytest.mark.parametrize("flags", [["--backend", "tcc"], ["--target", ARM]])
def test_weights_of_over_two_gibibytes(flags, tmp_path):
    rows = (2 << 20) + 1000
    tgexport(large_table(tmp_path, rows), "-o", tmp_path / "m.so", *flags)
    with Caller(tmp_path / "m.so") as call:
        assert call([np.int64([5, rows - 1])])[0].sum(1).tolist() == [0, 256]
    (tmp_path / "m.so").unlink()


@pytest.mark.parametrize(
    "flags",
    [
        ["-o", "m.tgx"],
        ["-o", "m.tgx", "--backend", "tcc"],
        ["-o", "m.a"],
        ["--emit-source", "sources"],
    ],
)
@pytest.mark.parametrize("is_custom", [False, True])
def test_the_same_model_gives_the_same_bytes(flags, is_custom, tmp_path):
    def export(home, zone):
        (folder := home / "out").mkdir(parents=True)
        model = [shutil.copy(ROOT / "tests/fixtures/convolutions.pt2", home)]
        settings = os.environ | {"TMPDIR": str(home), "TZ": zone}
        tgexport(*(custom_model(home) if is_custom else model), *flags, cwd=folder, env=settings)
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    first, second = export(tmp_path / "a", "UTC0"), export(tmp_path / "b é/deeper", "JST-9")
    assert first and [name for name in first | second if first[name] != second[name]] == []
