"""Stands between an eager model and PyTorch's ops."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

Op = Any
# Computes an op on its arguments, and may leave that to the function that it is given.
Interceptor = Callable[[Callable[..., Any], Op, tuple[Any, ...], dict[str, Any]], Any]


class Intercepting(TorchDispatchMode):
    """The first of the interceptors sees each op, also inside a branch or a loop."""

    supports_higher_order_operators = True

    def __init__(self, *interceptors: Interceptor) -> None:
        super().__init__()
        self._interceptors = interceptors
        self._stances: list[Any] = []

    def __enter__(self) -> Any:
        # A branch or a loop calls torch.compile, which under a mode would give up on it for good.
        self._stances.append(torch.compiler.set_stance("force_eager"))
        return super().__enter__()

    def __exit__(self, *problem: Any) -> None:
        super().__exit__(*problem)
        self._stances.pop().__exit__(*problem)

    def _run(self, depth: int, op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if depth == len(self._interceptors):
            return op(*args, **kwargs)
        return self._interceptors[depth](
            lambda *a, **k: self._run(depth + 1, op, a, k), op, args, kwargs
        )

    def __torch_dispatch__(self, op: Op, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op is torch.ops.higher_order.cond:
            with self:
                return args[1 if args[0] else 2](*args[3])
        if op is torch.ops.higher_order.while_loop:
            goes_on, body, carried, others = args
            with self:
                while goes_on(*carried, *others):
                    carried = body(*carried, *others)
            return tuple(carried)
        if isinstance(op, torch._ops.HigherOrderOperator):
            return op(*args, **(kwargs or {}))
        return self._run(0, op, args, kwargs or {})
