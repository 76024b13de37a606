"""Records one small model with the PyTorch that runs this, as traced and decomposed.

The C suite keeps reading each version's archive. Run it once in an environment of each version,
and then tools/tidy_pt2.py on what it wrote.
"""

import numpy as np
import torch
import torch.nn.functional as F
from caller import ROOT
from harness import Case, record, unsettled
from torch import nn, randn
from torch.export import Dim


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv1d(3, 4, 3, padding=1), nn.BatchNorm1d(4)
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)
        self.second.weight = self.first.weight
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x, extras):
        self.calls += 1
        y = self.norm(self.conv(x)).relu_().mT
        y = F.scaled_dot_product_attention(self.first(y), y, self.second(y), is_causal=True)
        y = y[:, ::2] * torch.tensor([1.0, 2, 3, 4]) + extras["shift"] * self.calls
        return {"rows": y.flatten(0, 1), "positive": y[y > 0].sum(), "nothing": None}


if __name__ == "__main__":
    torch.manual_seed(0)
    calls = [(randn(*sizes), {"shift": randn(4)}) for sizes in [(2, 3, 8), (1, 3, 11)]]
    dynamic = {0: Dim("batch", max=8), 2: Dim.AUTO}, {"shift": None}
    case = Case(unsettled(Model()), calls, dynamic, [(randn(9, 3, 8), {"shift": randn(4)})])
    name, program = "pytorch_" + "_".join(torch.__version__.split(".")[:2]), case.trace()
    results = record(case)
    for suffix, form in {"": program, "_decomposed": program.run_decompositions()}.items():
        torch.export.save(form, ROOT / f"tests/fixtures/{name}{suffix}.pt2")
        np.savez_compressed(ROOT / f"tests/fixtures/{name}{suffix}.npz", **results)
