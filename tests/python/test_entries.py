"""Several entry points in a package, and states of their own."""

import copy
import os
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
import tgexport
import torch
from exporting import assert_agrees, place_of
from tgexport import Entry
from torch import nn, randn


def export(entries, **options):
    return tgexport.export(entries, **{"backend": "tcc"} | options)


class Towers(nn.Module):
    def __init__(self, dtype=torch.float32):
        super().__init__()
        self.table = nn.Embedding(1003, 48)
        self.q, self.k, self.v = (nn.Linear(48, 48) for _ in range(3))
        self.to(dtype).eval()

    def user(self, ids):
        x = self.table(ids)
        return self.q(x) * self.k(x) + self.v(x)

    def item(self, ids, scale=2):
        return {"x": self.q(self.table(ids)) * scale}

    def scores(self, x):
        return x @ self.table.weight.T


def towers_of(model):
    ids = torch.tensor([3, 1002, 17])
    return {
        "user": Entry(model.user, (ids[None],), dynamic=["dim0=batch:1..9", "dim1"]),
        "item": Entry(model.item, kwargs={"ids": ids}, dynamic="dim0=batch"),
        "scores": Entry(model.scores, randn(2, 48, dtype=model.q.weight.dtype)),
    }


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_each_weight_is_stored_once(dtype):
    model = Towers(dtype)
    package = export(towers_of(model))
    assert package.entries == ["user", "item", "scores"]
    weights = sum(x.nbytes for x in model.parameters())
    assert weights <= package.manifest["weight_bytes"] <= 1.02 * weights
    tolerance = 1e-5 if dtype == torch.float32 else 2e-2
    assert_agrees(package["item"], model.item, ids=torch.arange(1003), tolerance=tolerance)
    for call in (package, package["user"]):
        assert_agrees(call, model.user, torch.randint(1003, (9, 4)), tolerance=tolerance)


def test_each_has_its_own_guards_and_verification(tmp_path):
    package = export(towers_of(Towers()), output=tmp_path / "m.tgx")
    user, item, _ = package.manifest["entries"]
    assert (user["dims"][0]["max"], item["dims"][0]["max"]) == (9, None)
    assert len(user["verification"]["calls"]) > len(item["verification"]["calls"]) > 2
    with pytest.raises(tgexport.GuardError, match=r"batch must be in 1\.\.9"):
        package["user"](np.zeros((10, 1), np.int64))
    with pytest.raises(KeyError, match="the entry points user, item, scores"):
        package["User"]


def test_a_model_file_can_have_entry_points_of_any_name(tmp_path):
    (tmp_path / "model.py").write_text(
        "import torch, tgexport\n"
        "def build():\n"
        "    x = torch.ones(2)\n"
        "    return {'a \"b\"': tgexport.Entry(lambda x: -x, x),\n"
        "            'é': tgexport.Entry(lambda x: x * 3, x)}\n"
    )
    command = [os.path.abspath(os.environ["TGEXPORT"]), "model.py", "--python", sys.executable]
    subprocess.run(command, cwd=tmp_path, check=True)
    package = tgexport.load(tmp_path / "model.tgx")
    assert package["é"](package['a "b"'](torch.ones(2))).tolist() == [-3, -3]
    refusal = subprocess.run([*command, "--dynamic=dim0"], cwd=tmp_path, capture_output=True)
    assert refusal.returncode == 2 and b"give each Entry dynamic sizes" in refusal.stderr


def test_a_report_names_the_entry_point():
    def fixed(x):
        return x * randn(3)

    entries = {
        "free": Entry(lambda x: -x, randn(3)),
        "fixed": Entry(fixed, randn(3), dynamic="dim0"),
    }
    with pytest.raises(tgexport.ConstraintViolation, match="in the entry point fixed") as caught:
        export(entries)
    assert place_of(fixed, "randn(3)") in str(caught.value)


@pytest.mark.parametrize(
    ("entries", "options", "message"),
    [
        ({}, {}, "there is none"),
        ({"a": abs}, {}, "must be a name and a tgexport.Entry"),
        ({"": Entry(abs)}, {}, "must be a name"),
        ({"a": Entry(lambda x: x, randn(1))}, {"dynamic": "dim0"}, "give each Entry dynamic sizes"),
        ({"a": Entry(lambda x: x, (1, 2))}, {}, "in the entry point a, the example does not fit"),
    ],
)
def test_wrong_entries_are_refused(entries, options, message):
    with pytest.raises(tgexport.Error, match=message):
        export(entries, **options)


class Ledger(nn.Module):
    """Has state of every kind, which one entry point writes and others read."""

    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.zeros(3, 5000))
        self.register_buffer("rate", torch.tensor(1.5))
        self.history, self.count = None, 0
        self.eval()

    def read(self, x):
        return self.history.sum(1) * x + self.table.sum(1) * self.rate + self.count

    def add(self, x):
        self.history = x if self.history is None else torch.cat([self.history, x], 1)
        if x.sum() > 0:
            self.table[:, self.count * 7 % 5000] += x[:, 0]
        else:
            self.rate.mul_(0.5)
        self.count += 1
        torch._check(x.max().item() < 50)

    def trim(self):
        if self.history is not None:
            self.history = self.history[:, :2] if self.count % 2 else self.history[:, -3:] + 1

    def forget(self):
        self.history = None


@pytest.fixture(scope="module")
def ledger():
    model = Ledger()
    entries = {
        "add": Entry(model.add, randn(3, 2), dynamic="dim1=n:1.."),
        "read": Entry(model.read, randn(3)),
        "trim": Entry(model.trim),
        "forget": Entry(model.forget),
    }
    return model, export(entries)


def test_any_order_of_calls_forks_and_restores_agrees_with_the_model(ledger):
    chance = random.Random(0)
    torch.manual_seed(0)
    pairs = [(copy.deepcopy(ledger[0]), ledger[1].fork())]
    for _ in range(600):
        model, package = chance.choice(pairs)
        action = chance.choices(
            ["add", "trim", "forget", "refuse", "fork", "restore", "reset"], [20, 3, 1, 3, 2, 2, 1]
        )[0]
        if action == "fork":
            pairs = [*pairs[-4:], (copy.deepcopy(model), package.fork())]
        elif action == "restore":
            other, source = chance.choice(pairs)
            package.restore_state(source.save_state())
            vars(model).update(copy.deepcopy(vars(other)))
        elif action == "reset":
            package.reset()
            vars(model).update(vars(Ledger()))
        elif action == "refuse":
            with pytest.raises(tgexport.GuardError):
                package["add"](torch.tensor([[60.0], [1], [chance.choice([0, -99])]]))
        else:
            args = [randn(3, chance.randint(1, 40))] if action == "add" else []
            assert package[action](*args) is getattr(model, action)(*args)
        if model.history is None:
            with pytest.raises(tgexport.GuardError, match="the state is not ready") as caught:
                package["read"](randn(3))
            assert place_of(Ledger.read, "return") in str(caught.value)
        else:
            assert_agrees(package["read"], model.read, randn(3), tolerance=1e-3)


def test_a_pickle_has_the_state(ledger):
    model, package = copy.deepcopy(ledger[0]), ledger[1].fork()
    for add in (model.add, package["add"]):
        add(torch.ones(3, 4))
    assert_agrees(pickle.loads(pickle.dumps(package))["read"], model.read, randn(3))


def test_the_state_of_other_weights_is_refused():
    def packaged():
        layer, total = nn.Linear(2, 2), torch.zeros(2)
        return export({"add": Entry(lambda x: total.add_(layer(x)) + 0, randn(2))})

    with pytest.raises(tgexport.Error, match="another model"):
        packaged().restore_state(packaged().save_state())


def test_what_one_leaves_for_another_is_verified():
    kept, noise = torch.zeros(2), iter(range(1000))
    entries = {
        "get": Entry(lambda: kept + 0),
        "put": Entry(lambda x: [kept.copy_(x + next(noise)), None][1], randn(2)),
    }
    with pytest.raises(tgexport.ConstraintViolation, match="(?s)point put.*a later call of get"):
        export(entries)
