"""A package of a random Python program may refuse a call, but never differs from the program."""

import copy
import os
import runpy

import numpy as np
import pytest
import tgexport
import torch
from exporting import export
from random_python import source_of

SEEDS = int(os.environ.get("TG_SEEDS", 40))
FIRST = int(os.environ.get("TG_FIRST_SEED", 0))
SHARE = 20  # of the seeds, for one test


def call_for(generator):
    sizes = torch.randint(1, 10, [2], generator=generator)
    return [torch.randint(-3, 7, [size, 3], generator=generator).float() for size in sizes]


def outcome_of(model, call):
    try:
        with torch.no_grad():
            return [np.array(result) for result in model(*call)]
    except (tgexport.GuardError, ValueError, RuntimeError, IndexError):
        return None


def counts_for(seed, path):
    """The calls that the program takes, and those of them that its package takes."""
    path.write_text(source_of(seed))
    model = runpy.run_path(str(path))["Model"]().eval()
    generator = torch.Generator().manual_seed(seed)
    calls = [call_for(generator) for _ in range(12)]
    calls.insert(3, calls[2])
    examples = [call for call in calls if outcome_of(copy.deepcopy(model), call)]
    if not examples:
        return 0, 0
    try:
        axes = ["x.dim0=auto", "y.dim0=auto"]
        package = export(model, *examples[0], dynamic=axes, verify=False, max_traces=100)
    except (tgexport.ConstraintViolation, tgexport.UnsupportedError) as error:
        assert path.name in str(error), f"seed {seed}: {error}"
        print(f"seed {seed}: {error}")
        return len(examples), 0
    taken = accepted = 0
    for call in calls:
        after = copy.deepcopy(model)
        expected, got = outcome_of(after, call), outcome_of(package, call)
        taken += expected is not None
        if got is not None:
            assert expected is not None, f"seed {seed}: only the package takes {call}"
            for ours, theirs in zip(got, expected, strict=True):
                np.testing.assert_array_equal(ours, theirs, f"seed {seed}", strict=True)
            model, accepted = after, accepted + 1
    if accepted < taken:
        print(f"seed {seed}: {accepted} of {taken} calls")
    return taken, accepted


@pytest.mark.parametrize("first", range(FIRST, FIRST + SEEDS, SHARE))
def test_random_programs(first, tmp_path):
    counts = [counts_for(seed, tmp_path / f"p{seed}.py") for seed in range(first, first + SHARE)]
    taken, accepted = map(sum, zip(*counts, strict=True))
    assert accepted > 0.7 * taken
