"""Trains a small network to name the figure in a drawing of any size, and writes drawings.pt2."""

import random
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

FIGURES = ["box", "cross", "diamond", "triangle"]


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.strokes = nn.Sequential(nn.Conv2d(1, 12, 3, padding=1), nn.BatchNorm2d(12), nn.ReLU())
        self.corners = nn.Sequential(nn.Conv2d(12, 24, 5), nn.BatchNorm2d(24), nn.ReLU())
        self.decide = nn.Linear(24, len(FIGURES))

    def forward(self, drawing: torch.Tensor) -> dict[str, torch.Tensor]:
        features = self.corners(self.strokes(drawing.unsqueeze(1)))
        return {"probabilities": self.decide(features.amax((2, 3))).softmax(-1)}


def draw(figure: str, size: int) -> torch.Tensor:
    """The figure, somewhere on a square with a few specks."""
    radius = random.randint(2, (size - 1) // 2)
    y = torch.arange(size)[:, None] - random.randint(radius, size - 1 - radius)
    x = torch.arange(size) - random.randint(radius, size - 1 - radius)
    reach, distance = torch.maximum(x.abs(), y.abs()), x.abs() + y.abs()
    ink = {
        "box": reach == radius,
        "cross": (x * y == 0) & (reach <= radius),
        "diamond": distance == radius,
        "triangle": (distance == radius) & (y <= 0) | (y == 0) & (reach <= radius),
    }[figure]
    return (ink ^ (torch.rand(size, size) < 0.01)).float()


def examples(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    size, labels = random.randint(7, 15), torch.randint(len(FIGURES), (count,))
    return torch.stack([draw(FIGURES[label], size) for label in labels]), labels


def main() -> None:
    random.seed(0)
    torch.manual_seed(0)
    model = Classifier()
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(600):
        drawings, labels = examples(64)
        optimiser.zero_grad()
        F.nll_loss(model(drawings)["probabilities"].log(), labels).backward()
        optimiser.step()

    drawings, labels = examples(1000)
    answers = model.eval()(drawings)["probabilities"].argmax(-1)
    print(f"right on {(answers == labels).sum()} of {len(labels)} new drawings")
    sizes = {0: Dim("batch"), 1: Dim("height", min=6, max=64), 2: Dim("width", min=6, max=64)}
    program = torch.export.export(model, (torch.zeros(2, 8, 9),), dynamic_shapes=(sizes,))
    torch.export.save(program, Path(__file__).with_name("drawings.pt2"))


if __name__ == "__main__":
    main()
