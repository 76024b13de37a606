"""Models with ops that tgexport does not know. tests/harness/custom_ops.c has them in C."""

import torch
from harness import auto, of_function
from torch import Tensor, randn
from torch.library import custom_op, get_ctx


@custom_op("mylib::above", mutates_args=())
def above(x: Tensor, limit: float = 0.5) -> tuple[Tensor, Tensor]:
    return x[x > limit], (x > limit).nonzero()[:, 0].clone()


@above.register_fake
def _(x, limit=0.5):
    count = get_ctx().new_dynamic_size()
    return x.new_empty(count), x.new_empty(count, dtype=torch.int64)


@custom_op("mylib::weighted_sum", mutates_args=())
def weighted_sum(terms: list[Tensor], weights: list[int], bias: Tensor | None, sign: str) -> Tensor:
    total = sum(term * weight for term, weight in zip(terms, weights, strict=True))
    return (-total if sign == "minus" else total) + (0 if bias is None else bias)


@custom_op("mylib::add_to", mutates_args=["x"])
def add_to(x: Tensor, amount: float) -> None:
    x += amount


@custom_op("mylib::largest", mutates_args=())
def largest(x: Tensor) -> int:
    return int(x.argmax())


weighted_sum.register_fake(lambda terms, *_: terms[0].new_empty(terms[0].shape))
largest.register_fake(lambda x: get_ctx().new_dynamic_size())


def custom():
    def model(x):
        values, places = above(x.flip(0))
        first = weighted_sum([x, x.sin()], [x.shape[0], -2], None, "minus")
        return values * places, weighted_sum([first], [3], x, "plus"), above(x, -1.0)[1]

    return of_function(model, [(randn(n),) for n in (6, 2, 300)] + [(-torch.ones(3),)], [auto(0)])


def writing():
    def model(x):
        y = x * 2
        view = y[:2]
        add_to(y[1:], 1.5)
        add_to(x, -1.0)
        return view + 0, y

    return of_function(model, [(randn(n),) for n in (6, 9)], [auto(0)])


def giving_a_number():
    return of_function(lambda x: x[: largest(x)], [(randn(n),) for n in (6, 9, 30)], [auto(0)])


def of_aten():
    def model(x):
        y = x.abs()
        y[1:].lgamma_()
        return y, x.diagonal() + 1

    return of_function(model, [(randn(4, 4),)])


CASES = {case.__name__: case for case in (custom, writing, giving_a_number, of_aten)}
