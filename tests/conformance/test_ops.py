"""Each supported op against its ATen schema, and on samples from PyTorch's OpInfo database.

TG_SAMPLES sets how many samples of each op and dtype are taken, and TG_DTYPE picks one dtype.
"""

import io
import os
import random
import re

import pytest
import torch
from harness import (
    TARGET,
    UNSUPPORTED,
    Failure,
    auto,
    check,
    check_from_python,
    of_function,
    tgexport,
)
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

MATCHES = [re.match(r"aten\.(\w+)\.?(.*)\((.*)\)", line) for line in tgexport("ops").splitlines()]
SCHEMAS = [schema for schema in MATCHES if schema]
OPTIONS = {"layout", "device", "pin_memory", "memory_format", "non_blocking"}
LEFT_OUT = re.compile(
    "empty|dropout|rand|normal$|uniform|bernoulli|^exponential|multinomial|cauchy|geometric"
    "|fractional|rrelu"  # results that are arbitrary or random
    r"|backward|\.grad$|sparse|jiterator|triton|resize_|hash_|loss$"  # not inference
    "|^chalf|_lowrank|ldl_|linalg.eig(vals)?$|linalg.tensor|vander"  # ops that tgexport lacks
    r"|^special.*(bessel|airy|polynomial)"
)
# Of these, only what the vectors make together is settled.
RECONSTRUCTED = {
    "linalg.eigh": lambda values, v: (values, v * values[..., None, :] @ v.mH, v.mH @ v),
    "linalg.svd": lambda u, values, vh: from_singular(u, values, vh),
    "svd": lambda u, values, v: from_singular(u, values, v.mH),
}
# With ties, which position these give is left open.
WITHOUT_TIES = re.compile("topk|kthvalue|median|^mode")
MATHEMATICAL = re.compile("fft|linalg|conj|real|imag|mH")  # always tried on complex numbers
# These may decline a sample in float32. All others must not.
PARTLY_SUPPORTED = re.compile(
    "batch_norm|instance_norm|attention"  # in training
    "|as_strided|unique|tensor_split|lstsq|stft"  # with rare arguments
    "|_chunk_cat|_segment_reduce|_unsafe_masked|chunked|histogram"  # not at all
)


def from_singular(u, values, vh):
    count = values.shape[-1]
    return values, u[..., :count] * values[..., None, :] @ vh[..., :count, :], u.mH @ u, vh @ vh.mH


def is_same_default(ours, theirs):
    ours = ours.replace("int64", "4")  # its number in c10::ScalarType
    if isinstance(theirs, list) and len(set(theirs)) > 1:
        return ours == str(theirs).replace(" ", "")
    if isinstance(theirs, list):
        return all(str(item) == ours for item in theirs) and (bool(theirs) or ours == "[]")
    return ours.strip("'") == str(theirs) or (ours[-1].isdigit() and float(ours) == theirs)


@pytest.mark.parametrize("schema", SCHEMAS, ids=lambda schema: f"{schema[1]}.{schema[2]}")
def test_schema(schema):
    ours = dict(parameter.partition("=")[::2] for parameter in schema[3].split(", "))
    for overload in (schema[2] or "default").split("|"):
        arguments = getattr(getattr(torch.ops.aten, schema[1]), overload)._schema.arguments
        arguments = [argument for argument in arguments if argument.name not in OPTIONS]
        assert {argument.name for argument in arguments} <= set(ours)
        for argument in arguments:
            if argument.has_default_value():
                assert is_same_default(ours[argument.name], argument.default_value), argument.name


def test_opcheck_passes_on_every_op():
    assert len(re.findall("^ok ", tgexport("opcheck"), re.M)) == len(MATCHES)


def traced_sample(op, sample):
    """None where PyTorch cannot export the sample, or its own export gives another result."""
    keywords = dict(sample.kwargs)
    if op.name in ("sort", "argsort"):  # which leave the order of ties open otherwise
        keywords |= dict(zip(["dim", "descending"], sample.args, strict=False), stable=True)
    leaves, spec = tree_flatten(
        (sample.input, () if "stable" in keywords else sample.args, keywords)
    )
    places = [index for index, leaf in enumerate(leaves) if torch.is_tensor(leaf)]
    tensors = tuple(leaves[place].detach().clone() for place in places)

    def function(*given):
        filled = dict(enumerate(leaves)) | dict(zip(places, given, strict=True))
        first, args, kwargs = tree_unflatten(filled.values(), spec)
        results = tuple(tree_leaves(op.op(first, *args, **kwargs)))
        return RECONSTRUCTED[op.name](*results) if op.name in RECONSTRUCTED else results

    dynamic = [auto(*(axis for axis in range(t.ndim) if t.shape[axis])) for t in tensors]
    case = of_function(function, [tensors], dynamic or None)
    try:
        program = case.trace()
        results = [f(*(t.clone() for t in tensors)) for f in (program.module(), function)]
        torch.testing.assert_close(*results, equal_nan=True)
        torch.export.save(program, io.BytesIO())
    except Exception:
        return None
    return case, program


OPS = [op for op in op_db if not LEFT_OUT.search(op.full_name)]


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.full_name)
def test_samples(op, tmp_path_factory):
    pick, count, compared = random.Random(op.full_name), int(os.environ.get("TG_SAMPLES", 1)), 0
    others = [torch.bool, torch.uint8, torch.int32, torch.int64, torch.float64]
    if not re.search("grid_sample|matrix_exp", op.name):  # PyTorch rounds each of their steps
        others += [torch.float16, torch.bfloat16]
    others = [torch.float64] if WITHOUT_TIES.search(op.name) else others
    others = [torch.float32, *pick.sample(others, min(count, len(others)))]
    if count > 1 or MATHEMATICAL.search(op.name) or pick.random() < 0.25:
        others.append(pick.choice([torch.complex64, torch.complex128]))
    for dtype in [getattr(torch, os.environ["TG_DTYPE"])] if "TG_DTYPE" in os.environ else others:
        torch.manual_seed(0)
        samples = list(op.sample_inputs("cpu", dtype)) if op.supports_dtype(dtype, "cpu") else []
        for sample in pick.sample(samples, min(count, len(samples))):
            try:
                if traced := traced_sample(op, sample):
                    check(*traced, tmp_path_factory.mktemp("op"))
                    if not TARGET:
                        check_from_python(traced[0])
                    compared += 1
            except Failure as failure:
                assert failure.status == UNSUPPORTED, failure
                assert dtype != torch.float32 or PARTLY_SUPPORTED.search(op.full_name), failure
    if not compared:
        pytest.skip("PyTorch or tgexport declines each of these samples")
