"""Models that PT2E or torchao has quantised keep PyTorch's results, and run in integers."""

import re

import pytest
import tgexport
import torch
import torch.ao.quantization.fx._decomposed  # noqa: F401  registers the ops
from tgexport import tool
from torch import nn
from torchao import quantization as ao
from torchao.quantization.pt2e import quantize_pt2e
from torchao.quantization.pt2e.quantizer import arm_inductor_quantizer as arm
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

ops = torch.ops.quantized_decomposed


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(16, 32, 3, 1, 1), nn.BatchNorm2d(32), nn.ReLU())
        self.block = nn.Sequential(nn.Conv2d(32, 40, 1), nn.ReLU(), nn.Conv2d(40, 32, 3, 1, 1))
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(512, 64), nn.ReLU(), nn.Linear(64, 20))

    def forward(self, x):
        x = nn.functional.max_pool2d(self.stem(x), 2)
        return self.head(torch.relu(self.block(x) + x))


def exported(model, x, folder, **options):
    package = tgexport.export(model, (x,), output=folder / "model.tgx", **options)
    return package, tool.run(["inspect", "--source", "model.tgx"], folder)


def distance(got, want):
    return float((torch.as_tensor(got) - want).norm() / want.norm())


def by_pt2e(model, x, maker, config):
    quantizer = maker()
    quantizer.set_global(config)
    prepared = quantize_pt2e.prepare_pt2e(torch.export.export(model, (x,)).module(), quantizer)
    prepared(x)
    return quantize_pt2e.convert_pt2e(prepared)


UNSIGNED = x86.X86InductorQuantizer, x86.get_default_x86_inductor_quantization_config
SIGNED = arm.ArmInductorQuantizer, arm.get_default_arm_inductor_quantization_config


@pytest.mark.parametrize(("maker", "config"), [UNSIGNED, SIGNED])
@pytest.mark.parametrize(("is_dynamic", "layers", "in_bytes"), [(False, 5, 3), (True, 2, 0)])
@pytest.mark.parametrize("is_archive", [False, True])
def test_pt2e(maker, config, is_dynamic, layers, in_bytes, is_archive, tmp_path):
    torch.manual_seed(0)
    model, x = Network().eval(), torch.randn(3, 16, 8, 8)
    converted = by_pt2e(model, x, maker, config(is_dynamic=is_dynamic))
    given = torch.export.export(converted, (x,)) if is_archive else converted
    package, source = exported(given, x, tmp_path)
    assert source.count("= TG_FULL_BYTE_WEIGHTS") == layers
    assert len(re.findall(r"\.bytes = \{[^}]*\.y =", source)) >= in_bytes
    # A sum that lies at the middle of a step may go to the other side.
    assert distance(package(x), converted(x)) < distance(model(x), converted(x)) / 4


@pytest.mark.parametrize(
    ("config", "stored"),
    [
        (ao.Int8DynamicActivationInt8WeightConfig(), "TG_FULL_BYTE_WEIGHTS"),
        (
            ao.Int8DynamicActivationIntxWeightConfig(torch.int8, ao.PerAxis(0)),
            "TG_FULL_BYTE_WEIGHTS",
        ),
        (ao.Int8DynamicActivationIntxWeightConfig(torch.int4), "TG_SCALED_WEIGHTS"),
        (ao.Int8WeightOnlyConfig(), "TG_SCALED_WEIGHTS"),
        (ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32)), "TG_SCALED_WEIGHTS"),
    ],
)
def test_torchao(config, stored, tmp_path):
    torch.manual_seed(0)
    model, x = nn.Sequential(nn.Linear(160, 70)).eval(), torch.randn(2, 9, 160)
    ao.quantize_(model, config)
    package, source = exported(model, x, tmp_path, dynamic="dim1=auto")
    assert f"= {stored}" in source
    assert package.manifest["weight_bytes"] < 160 * 70 * 2
    for rows in (x, x[:, :1]):
        torch.testing.assert_close(
            torch.as_tensor(package(rows)), model(rows), atol=1e-5, rtol=1e-5
        )


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8])
def test_sums_of_bytes_are_exact_past_what_float32_holds(dtype, tmp_path):
    torch.manual_seed(0)
    w = torch.randint(100, 128, (3001, 20), dtype=torch.int8)
    x = torch.randint(100, 128, (5, 3001), dtype=dtype)
    package, source = exported(lambda x: x.int() @ w.int(), x, tmp_path)
    assert ".sums = " in source
    assert torch.equal(torch.as_tensor(package(x)).long(), x.long() @ w.long())


LIMITS = -128, 127, torch.int8


def per_tensor(x, choose):
    scale, zero = choose.tensor(x, 0, 255, 1e-6, torch.uint8)
    q = ops.quantize_per_tensor.tensor(x, scale, zero, 0, 255, torch.uint8)
    return scale, zero, q, ops.dequantize_per_tensor.tensor(q, scale, zero, 0, 255, torch.uint8)


def per_token(x, choose):
    scale, zero = choose(x, torch.int8)
    q = ops.quantize_per_token(x, scale, zero, *LIMITS)
    return scale, zero, q, ops.dequantize_per_token(q, scale, zero, *LIMITS, torch.float32)


def per_channel(x):
    scale, zero = x[0].abs() / 20 + 0.01, (x[1] * 5).long()
    q = ops.quantize_per_channel(x, scale, zero, 1, *LIMITS)
    return q, ops.dequantize_per_channel(q, scale, zero, 1, *LIMITS)


def per_group(x):
    scale, zero = x[:, :3].abs() / 20 + 0.01, (x[:, 3:6] * 5).long()
    q = ops.quantize_per_channel_group(x, scale, zero, *LIMITS, 4)
    return q, ops.dequantize_per_channel_group(q, scale, zero, *LIMITS, 4, torch.float32)


def per_block(x, mapping, block, keeps):
    torchao = torch.ops.torchao
    scale, zero = torchao.choose_qparams_affine(
        x, mapping, block, torch.int8, -8, 7, zero_point_dtype=torch.int8, keepdim=keeps
    )
    q = torchao.quantize_affine(x, block, scale, zero, torch.int8, -8, 7)
    return (
        scale,
        zero,
        q,
        torchao.dequantize_affine(q, block, scale, zero, torch.int8, -8, 7, x.dtype),
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda x: per_tensor(x, ops.choose_qparams),
        lambda x: per_tensor(x, ops.choose_qparams_symmetric),
        lambda x: per_token(x, ops.choose_qparams_per_token),
        lambda x: per_token(x, ops.choose_qparams_per_token_asymmetric),
        per_channel,
        per_group,
        lambda x: per_block(x, "ASYMMETRIC", [2, 4], False),
        lambda x: per_block(x.bfloat16(), "ASYMMETRIC", [1, 4], True),
        lambda x: per_block(x, "SYMMETRIC", [6, 1], False),
        lambda x: per_block(x, "SYMMETRIC_NO_CLIPPING_ERR", [1, 12], True),
        lambda x: (
            torch._weight_int8pack_mm(
                x.repeat(1, 4), (x * 30).to(torch.int8).repeat(1, 4), x[:, 0] / 99
            ),
        ),
    ],
)
def test_each_op_is_as_pytorch_defines_it(function):
    torch.manual_seed(0)
    x = torch.randn(6, 12)
    package = tgexport.export(lambda x: [y.double() for y in function(x)], (x,), verify=False)
    for got, want in zip(package(x), function(x), strict=True):
        torch.testing.assert_close(torch.as_tensor(got), want.double(), atol=1e-5, rtol=1e-6)
