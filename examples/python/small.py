"""The model that docs/architecture.md follows from here to its C."""

import torch


class Small(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(4, 3)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        offsets = x - x[0]
        return torch.relu(self.layer(offsets))


def build() -> tuple[torch.nn.Module, tuple[torch.Tensor]]:
    return Small().eval(), (torch.randn(6, 4),)
