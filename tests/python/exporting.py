"""What the tests of the Python package share."""

import inspect

import numpy as np
import pytest
import tgexport
import torch
from torch.utils._pytree import tree_leaves


def export(model, *args, **options):
    model = model.eval() if isinstance(model, torch.nn.Module) else model
    return tgexport.export(model, args, **{"backend": "tcc"} | options)


def assert_agrees(package, model, *args, tolerance=1e-5, **kwargs):
    with torch.no_grad():
        expected = tree_leaves(model(*args, **kwargs))
    results = tree_leaves(package(*args, **kwargs))
    for ours, theirs in zip(results, expected, strict=True):
        torch.testing.assert_close(
            torch.as_tensor(np.array(ours)), torch.as_tensor(theirs), rtol=1e-4, atol=tolerance
        )


def violation(model, *args, **options):
    with pytest.raises(tgexport.ConstraintViolation) as caught:
        export(model, *args, **options)
    assert caught.value.status == 3
    return str(caught.value)


def place_of(function, code):
    """As a report names the line of `function` that has `code`."""
    lines, first = inspect.getsourcelines(function)
    (number,) = (first + index for index, line in enumerate(lines) if code in line)
    return f"{inspect.getsourcefile(function).rpartition('/')[2]}:{number}"
