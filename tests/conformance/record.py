"""Writes tests/fixtures: each case's .pt2, and its calls with PyTorch's results as an .npz."""

import cases_with_data  # noqa: F401
import numpy as np
import torch
from caller import ROOT
from cases import CASES
from custom_ops import custom
from harness import record

FOLDER = ROOT / "tests/fixtures"


class Unsupported(torch.nn.Module):
    def forward(self, x):
        y = torch.special.bessel_j0(x)
        return torch.special.airy_ai(torch.special.bessel_j0(y + 1))


class Noisy(torch.nn.Module):
    def forward(self, x):
        return torch.randn(5) * x


class Mean(torch.nn.Module):
    def forward(self, x):
        return x.sum(0) / x.shape[0]


if __name__ == "__main__":
    for name, make in CASES.items():
        case = make()
        torch.export.save(case.trace(), FOLDER / f"{name}.pt2")
        np.savez_compressed(FOLDER / f"{name}.npz", **record(case))
    for model, example in (
        (Unsupported, torch.eye(2)),
        (Noisy, torch.ones(5)),
        (Mean, torch.ones(5)),
    ):
        program = torch.export.export(model(), (example,))
        torch.export.save(program, FOLDER / f"{model.__name__.lower()}.pt2")
    torch.manual_seed(0)
    case = custom()
    (FOLDER / "custom").mkdir(exist_ok=True)  # apart from the models that need no flag
    torch.export.save(case.trace(), FOLDER / "custom/model.pt2")
    np.savez_compressed(FOLDER / "custom/model.npz", **record(case))
    case = CASES["convolutions"]()
    program = torch.export.export(case.model, (torch.ones(1, 3, 12, 10),))
    torch.export.save(program, FOLDER / "convolutions_static.pt2")
