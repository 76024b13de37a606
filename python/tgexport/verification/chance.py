"""Gives an eager model the random numbers that its package draws.

The sequence is that of runtime/kernels/portable/random.c, and each op makes its result as in
export/ops/random.c.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

SEED = 1
_DIGITS = {torch.bfloat16: 8, torch.float16: 11, torch.float32: 24, torch.float64: 53}


def _mixed(z: Any) -> Any:
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


class SameDraws:
    """Each method that has the name of an op gives its values, for a result like `y`."""

    def __init__(self) -> None:
        self._drawn = 0

    def _fractions(self, shape: Any) -> torch.Tensor:
        first, self._drawn = self._drawn + 1, self._drawn + math.prod(shape)
        steps = np.arange(first, self._drawn + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        bits = _mixed(_mixed(np.array([SEED], np.uint64)) + steps) >> np.uint64(11)
        return torch.from_numpy(bits * 2.0**-53).view(shape)

    def _waits(self, shape: Any) -> torch.Tensor:
        return -torch.log1p(-self._fractions(shape))

    def rand(self, y: torch.Tensor, given: dict[str, Any]) -> torch.Tensor:
        steps = 2.0 ** _DIGITS[y.dtype]
        return ((self._fractions(y.shape) * steps).floor() / steps).to(y.dtype)

    def uniform(self, y: torch.Tensor, given: dict[str, Any]) -> torch.Tensor:
        x = self.rand(y, given) * (given["to"] - given["from"]) + given["from"]
        return torch.where(x < given["to"], x, given["from"])

    def exponential(self, y: torch.Tensor, given: dict[str, Any]) -> Any:
        return self._waits(y.shape) / given["lambd"]

    def normal(self, y: torch.Tensor, given: dict[str, Any]) -> Any:
        x = (2 * self._waits(y.shape)).sqrt() * torch.cos(2 * math.pi * self._fractions(y.shape))
        return x.to(y.device) * given.get("std", 1) + given.get("mean", 0)

    randn = normal

    def bernoulli(self, y: torch.Tensor, given: dict[str, Any]) -> Any:
        chance = torch.as_tensor(given.get("p", given["self"]), dtype=torch.float64)
        return self._fractions(y.shape) < chance.cpu()

    def randperm(self, y: torch.Tensor, given: dict[str, Any]) -> torch.Tensor:
        return self._fractions(y.shape).argsort(stable=True)

    def multinomial(self, y: torch.Tensor, given: dict[str, Any]) -> Any:
        weights, count = given["self"].cpu().double(), given["num_samples"]
        if given["replacement"]:
            shape = (*weights.shape[:-1], count, weights.shape[-1])
            return (weights.unsqueeze(-2) / self._waits(shape)).argmax(-1)
        races = weights / self._waits(weights.shape)
        return races.argsort(dim=-1, descending=True, stable=True)[..., :count]

    def randint(self, y: torch.Tensor, given: dict[str, Any]) -> Any:
        low = given.get("low", 0)
        return (self._fractions(y.shape) * (given["high"] - low)).floor().long() + low

    def __call__(self, run: Callable[..., Any], op: Any, args: Any, kwargs: Any) -> Any:
        name = op.overloadpacket.__name__.rstrip("_").removesuffix("_like")
        draw = getattr(self, name.removesuffix("_functional"), None)
        if not draw or op.namespace != "aten" or torch.Tag.nondeterministic_seeded not in op.tags:
            return run(*args, **kwargs)
        given = {p.name: p.default_value for p in op._schema.arguments}
        given |= dict(zip(list(given), args, strict=False)) | kwargs
        with torch.random.fork_rng(devices=[]):  # only for its checks and its type
            y = run(*args, **kwargs)
        return y.copy_(draw(y, given))
