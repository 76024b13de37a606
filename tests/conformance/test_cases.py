"""The small cases in each form of archive, and files that are not archives."""

import cases_with_data  # noqa: F401
import pytest
import torch
from cases import CASES
from harness import UNSUPPORTED, Failure, check, check_from_python, tgexport


@pytest.mark.parametrize("name", CASES)
def test_default_graph(name, tmp_path):
    case = CASES[name]()
    program = case.trace()
    for backend in ("cc", "tcc"):
        check(case, program, tmp_path, backend)


@pytest.mark.parametrize("name", CASES)
def test_decomposed_graph(name, tmp_path):
    case = CASES[name]()
    check(case, case.trace().run_decompositions(), tmp_path)


@pytest.mark.parametrize("name", CASES)
def test_from_python(name):
    check_from_python(CASES[name]())


@pytest.mark.parametrize("name", ["branch_on_a_size", "nested_call", "state"])
def test_strict_trace(name, tmp_path):
    case = CASES[name]()
    check(case, case.trace(strict=True), tmp_path)


SAVERS = {
    "checkpoint": lambda model, path: torch.save(model.state_dict(), path),
    "a torch.save": lambda model, path: torch.save(
        model, path, _use_new_zipfile_serialization=False
    ),
    "TorchScript": lambda model, path: torch.jit.script(model).save(path),
}


@pytest.mark.parametrize("kind", SAVERS)
def test_foreign_file_is_named(kind, tmp_path):
    SAVERS[kind](torch.nn.Linear(2, 2), tmp_path / "model.pt")
    with pytest.raises(Failure, match=f"(?s){kind}.*torch.export.save") as caught:
        tgexport(tmp_path / "model.pt", "-o", tmp_path / "model.so")
    assert caught.value.status == UNSUPPORTED
