"""Files as people have them, and files past the limits."""

import json
import resource
import zipfile

import numpy as np
import pytest
from caller import FIXTURES, Failure, run, tgexport
from recordings import assert_same, good_call

A, B = np.arange(6, dtype=np.float32).reshape(2, 3), np.float32([[9, 7, 5], [3, 2, 1]])


@pytest.fixture
def subtract(tmp_path):
    """Runs a - b on some files, in a folder with an awkward name."""
    (folder := tmp_path / "mes données").mkdir()
    text = "input a: float32[2, 3]\ninput b: float32[2, 3]\ny = sub(a, b)\noutput y"
    (folder / "modèle 1.tg").write_text(text)
    tgexport("modèle 1", "--backend", "tcc", cwd=folder)

    def call(*inputs):
        tgexport("run", folder / "modèle 1.tgx", *inputs, "-o", folder / "à moi", cwd=tmp_path)
        return np.load(folder / "à moi/0.npy")

    return call


@pytest.mark.parametrize("version", [1, 2, 3])
def test_npy_in_each_form(version, subtract, tmp_path):
    for name, array in {"a": np.asfortranarray(A).astype(">f4"), "b": B}.items():
        with open(tmp_path / f"{name}.npy", "wb") as file:
            np.lib.format.write_array(file, array, (version, 0))
    assert_same([subtract("a.npy", "b.npy")], [A - B])


def test_npz_by_name_and_by_position(subtract, tmp_path):
    np.savez_compressed(tmp_path / "named.npz", b=B, label=A, a=A)
    np.savez(tmp_path / "ordered.npz", A, B)
    np.savez(tmp_path / "one.npz", anything=B)
    np.savez(tmp_path / "wrong.npz", a=A, B=B)
    np.savez(tmp_path / "wide.npz", a=A, b=B.astype(np.float64))
    for inputs in (["named.npz"], ["ordered.npz"], ["b=one.npz", "a=named.npz"]):
        assert_same([subtract(*inputs)], [A - B])
    for inputs, problem in {
        ("wrong.npz",): "status 2.*the input b is missing, and the .npz has B",
        ("named.npz", "b=one.npz"): "status 2.*b is given twice",
        ("wide.npz",): "status 3.*b has dtype float64, but the model takes float32",
    }.items():
        with pytest.raises(Failure, match=problem):
            subtract(*inputs)


def rezip(source, path, change=lambda name, data: data, rename=lambda name: name):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        new.comment = b"zipped again"
        for name in reversed(old.namelist()):
            with new.open(rename(name), "w", force_zip64=True) as member:
                member.write(change(name, old.read(name)))
    return path


def test_archives_that_were_renamed_and_zipped_again(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)  # as if they were past 4 GiB
    source = rezip(FIXTURES / "perceptron.pt2", tmp_path / "x.zip", rename=lambda n: f"é/{n}")
    tgexport(source, "-o", tmp_path / "m.tgx", "--backend", "tcc")
    inputs, outputs = good_call("perceptron")
    np.save(tmp_path / "x.npy", inputs[0])
    tgexport("run", rezip(tmp_path / "m.tgx", tmp_path / "again"), "x.npy", cwd=tmp_path)
    assert_same([np.load(tmp_path / "0.npy")], outputs)


AWKWARD = ['"', "*/ x /*", "%s%n", "\\", "a\nb\r", "??/", "\\\n#error", "'é\x1b"]


@pytest.mark.parametrize("backend", ["cc", "tcc"])
def test_a_models_text_stays_text(backend, tmp_path):
    def quoted(text):
        return '"' + "".join(c if c.isalnum() else f"\\x{ord(c):02x}" for c in text) + '"'

    lines, count = [], len(AWKWARD)
    for i, text in enumerate(map(quoted, AWKWARD)):
        lines += [
            f"frame {i} = {text}, 1, {text}, {text}",
            f"input x{i}: float32[1] as {text} @ {text} {i}",
            f"good{i} = gt(x{i}, 0) @ {text} {i}",
            f"check good{i}, {text} @ {text} {i}",
            f"output good{i} as {text}",
        ]
    (tmp_path / "m.tg").write_text("\n".join(lines))
    library = tmp_path / 'a"b *%s\\.so'
    tgexport(tmp_path / "m.tg", "-o", library, "--backend", backend)
    manifest = json.loads(tgexport("inspect", "--json", library))
    assert [slot["name"] for slot in manifest["inputs"] + manifest["outputs"]] == AWKWARD * 2
    for language in ("c", "c++"):
        run(
            "cc",
            "-x",
            language,
            "-trigraphs",
            "-Wall",
            "-Werror",
            "-fsyntax-only",
            library.with_suffix(".h"),
        )

    import tgexport as python

    package = python.load(library)
    for i, text in enumerate(AWKWARD):
        with pytest.raises(python.GuardError) as caught:
            package(*(np.float32([j != i]) for j in range(count)))
        assert text in str(caught.value)


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


X = "input x: float32[2]\n"
PAST_A_LIMIT = {
    "12 axes": lambda: f"input x: float32[{'1, ' * 12}1]\noutput x",
    "1000000 statements": lambda: X + "check 1\n" * 1_000_001 + "output x",
    "1000000 nodes": lambda: "input x: float32[500000]\n" + "unbind(x)\n" * 3 + "output x",
    "4096 inputs": lambda: "".join(f"input x{i}: bool[]\n" for i in range(100_000)),
    "4096 dimensions": lambda: "".join(f"dim n{i}\n" for i in range(100_000)),
    "deeper than 64": lambda: "input x: bool[]\n" + "if x\n" * 100_000 + "output x",
    "nest": lambda: X + "y = cat(" + "[" * 100_000 + "\noutput y",
    "deep": lambda: X + "y = " + "(" * 100_000 + "1" + ")" * 100_000 + "\noutput y",
    "64 bits": lambda: X + f"y = ones([{2**40}, {2**40}])\nz = sum(y)\noutput z",
    "not a regular file": lambda: 'weight w = "/dev/zero"\noutput w',
}


@pytest.mark.parametrize("problem", PAST_A_LIMIT)
def test_a_model_past_a_limit_is_refused_under_a_cap(problem, tmp_path):
    (tmp_path / "m.tg").write_text(PAST_A_LIMIT[problem]())
    with pytest.raises(Failure, match=f"(?s)status [156].*{problem}"):
        tgexport("m.tg", cwd=tmp_path, preexec_fn=capped)


def test_an_archive_past_a_limit_is_refused_under_a_cap(tmp_path):
    def swollen(ending, data):
        return lambda name, old: data if name.endswith(ending) else old

    tgexport(FIXTURES / "perceptron.pt2", "-o", tmp_path / "m.tgx", "--backend", "tcc")
    for command, source, change, problem in [
        ("check", "perceptron.pt2", swollen("model.json", b"[" * 100_000), "status 5.*depth"),
        ("check", "perceptron.pt2", swollen("weight_0", bytes(300 << 20)), "status 6.*the limit"),
        ("bench", tmp_path / "m.tgx", swollen("model.so", bytes(300 << 20)), "status 6.*the limit"),
    ]:
        with pytest.raises(Failure, match=problem):
            tgexport(
                command, rezip(FIXTURES / source, tmp_path / "bomb", change), preexec_fn=capped
            )
