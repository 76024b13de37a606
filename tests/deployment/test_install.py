"""`make install`, and the examples against what it installs."""

import os
import re
import shlex
import shutil

import numpy as np
import pytest
import torch
from caller import ROOT, Failure, run


def make(goal, stage):
    run("make", goal, f"DESTDIR={stage}", "PREFIX=/opt/tg", cwd=ROOT)
    return stage / "opt/tg"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return make("install", tmp_path_factory.mktemp("stage"))


def flags(prefix, *arguments):
    variables = {
        "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"),
        "PKG_CONFIG_SYSROOT_DIR": str(prefix.parents[1]),
    }
    return shlex.split(run("pkg-config", *arguments, env=os.environ | variables))


def test_the_examples_load_a_package(prefix, tmp_path):
    model = shutil.copy(ROOT / "examples/drawings/drawings.pt2", tmp_path)
    run(prefix / "bin/tgexport", model, cwd=tmp_path)
    cross = torch.zeros(1, 9, 9)
    cross[0, 4, 1:8] = cross[0, 1:8, 4] = 1
    wanted = torch.export.load(model).module()(cross)["probabilities"][0].detach()
    shared = flags(prefix, "--cflags", "--libs", "tgrt")
    static = [
        f.replace("-ltgrt", "-l:libtgrt.a")
        for f in flags(prefix, "--cflags", "--libs", "--static", "tgrt")
    ]
    settings = {"cwd": tmp_path, "env": os.environ | {"LD_LIBRARY_PATH": str(prefix / "lib")}}
    for compiler, source, options in [
        ("cc", "main.c", static),
        ("c++", "main.cpp", ["-Wall", "-Werror", *shared]),
        ("rustc", "main.rs", ["--edition=2021", "-Dwarnings", *flags(prefix, "--libs", "tgrt")]),
        ("cc", "main.c", shared),
    ]:
        run(compiler, ROOT / "examples/loading" / source, *options, "-o", "main", cwd=tmp_path)
        np.testing.assert_allclose(np.float32(run("./main", **settings).split()), wanted, atol=1e-4)
        with pytest.raises(Failure, match="absent cannot be read"):
            run("./main", "absent", **settings)
    assert "[libtgrt.so.0]" in run("readelf", "-d", tmp_path / "main")

    run(
        "cc",
        ROOT / "examples/tracer/main.c",
        *flags(prefix, "--cflags", "--libs", "tgexport"),
        cwd=tmp_path,
    )
    settings["env"] |= {"PATH": f"{prefix}/bin", "TGEXPORT": ""}
    assert "with tcc" in run("./a.out", "-o", "traced.so", **settings)


@pytest.mark.parametrize(("library", "family"), [("tgrt", "package"), ("tgexport", "tracer")])
def test_a_library_shows_only_what_its_header_declares(library, family, prefix):
    declared = set(
        re.findall(rf"\b(tg_{family}_\w+)\(", (prefix / f"include/{library}.h").read_text())
    )
    for option, kind in (("-D", "so"), ("-g", "a")):
        listed = run("nm", option, "--defined-only", prefix / f"lib/lib{library}.{kind}")
        assert set(re.findall(r" [A-Z] (\w+)", listed)) == declared


def test_the_manual_and_the_completion_know_each_option(prefix):
    options = set(re.findall(r"--[a-z-]+", run(prefix / "bin/tgexport", "--help")))
    manual = (prefix / "share/man/man1/tgexport.1").read_text().replace("\\-", "-")
    assert set(re.findall(r"--[a-z-]+", manual)) == options
    assert options <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/command-line.md").read_text()))

    def completions(*words):
        script = """source share/bash-completion/completions/tgexport
            COMP_WORDS=(bin/tgexport "$@") COMP_CWORD=$#; _tgexport; echo "${COMPREPLY[@]}" """
        return set(run("bash", "-c", script, "bash", *words, cwd=prefix).split())

    assert completions("m", "--") == options | {"--help", "--version"}
    assert completions("in") == {"inspect", "include"}
    assert completions("m", "--precision", "bf") == {"bf16", "bf16x3"}
    assert completions("m", "--backend", "=", "t") == {"tcc"}


def test_uninstall_leaves_no_file(tmp_path):
    assert (make("install", tmp_path / "a stage") / "lib/libtgrt.so").resolve().is_file()
    make("uninstall", tmp_path / "a stage")
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == []
