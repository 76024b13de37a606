"""Language models with caches, and what the compiler makes of masks, heads and padding."""

import copy
import os
import re
import subprocess

import pytest
import tgexport
import torch
import torch.nn.functional as F
import transformers
from exporting import assert_agrees, export
from torch import nn, randn

SMALL = {"vocab_size": 203, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
SMALL |= {"num_attention_heads": 4, "initializer_range": 0.2}
DECODERS = {
    "grouped": transformers.LlamaConfig(**SMALL, num_key_value_heads=2, tie_word_embeddings=True),
    "sliding": transformers.MistralConfig(**SMALL, num_key_value_heads=1, sliding_window=6),
}


def compiled(model, tmp_path, *args, **options):
    """The package, and its C."""
    package = export(model, *args, output=tmp_path / "m.tgx", **options)
    command = [os.environ["TGEXPORT"], "inspect", "--source", tmp_path / "m.tgx"]
    return package, subprocess.run(command, check=True, capture_output=True, text=True).stdout


class Step(nn.Module):
    def __init__(self, config, capacity=None):
        super().__init__()
        torch.manual_seed(0)
        self.model, self.cache = transformers.AutoModelForCausalLM.from_config(config), None
        if capacity:
            self.cache = transformers.StaticCache(config, capacity)

    def forward(self, tokens):
        result = self.model(tokens[None], past_key_values=self.cache)
        self.cache = result.past_key_values
        return result.logits[0, -1]


@pytest.mark.parametrize(
    ("kind", "capacity"), [("grouped", None), ("grouped", 300), ("sliding", None)]
)
def test_decoding_agrees_and_reads_the_cache_where_it_lies(kind, capacity, tmp_path):
    model = Step(DECODERS[kind], capacity)
    package, source = compiled(model, tmp_path, torch.arange(3), dynamic="dim0=count:1..250")
    assert package.manifest["weight_bytes"] < 1.05 * sum(x.nbytes for x in model.parameters())
    assert ".mask" not in source or kind == "sliding"
    assert set(re.findall(r"key_heads = (\d+)", source)) == {
        str(DECODERS[kind].num_key_value_heads)
    }
    assert "matmul -> float32[1, 1, 203]" in source
    assert (
        source.count("matmul -> float32[1, count, 192]") >= 2
    )  # the gate, and what it lets through
    assert ("run->extend" in source) == (capacity is None)
    for count in (5, 1, 1, 140, 1, 2, 30):
        assert_agrees(package, model, torch.randint(203, (count,)), tolerance=1e-4)
        assert_agrees(package.fork(), copy.deepcopy(model), torch.tensor([7]), tolerance=1e-4)
    if capacity:
        with pytest.raises(tgexport.GuardError, match="the cache is full"):
            package(torch.zeros(121, dtype=torch.long))
        assert_agrees(package, model, torch.randint(203, (120,)), tolerance=1e-4)


def test_a_cache_that_is_written_by_slices_says_that_it_is_full():
    cache, filled = torch.zeros(4, 2), torch.tensor(0)

    def append(x):
        cache[filled.item() : filled.item() + 3] = x
        filled.add_(3)
        return cache.sum(0)

    package = export(append, randn(3, 2))
    package(randn(3, 2))
    with pytest.raises(tgexport.GuardError, match="the cache is full"):
        package(randn(3, 2))


def test_generate_points_to_the_recipes():
    model = Step(DECODERS["grouped"]).model.eval()

    with pytest.raises(tgexport.Error, match="docs/language-models.md"):
        export(
            lambda x: model.generate(x, max_new_tokens=20),
            torch.ones(1, 3, dtype=torch.long),
            dynamic="dim1",
            max_traces=2,
        )


MASKS = {
    "up to": lambda key, at: key <= at,
    "before": lambda key, at: key + 3 < at,
    "from": lambda key, at: key - 2 >= at,
    "window": lambda key, at: (key <= at) & (key > at - 9) & (at != 5),
    "with holes": lambda key, at: (key[:, :1] * 0 + at > key) & (key % 3 > 0),
    "either": lambda key, at: (key <= at) | (key > 30),
    "wrapping": lambda key, at: key + at > 0,
}


@pytest.mark.parametrize("name", MASKS)
def test_masks_from_positions(name):
    def attend(q, k, positions):
        mask = MASKS[name](torch.arange(k.shape[2])[None], positions[:, None])
        k = k.repeat_interleave(2, 1)
        return F.scaled_dot_product_attention(q, k, k * 2, mask)

    specs = ["q.dim2=n", "positions.dim0=n", "k.dim2=m"]
    package = export(attend, randn(2, 4, 3, 8), randn(2, 2, 7, 8), torch.arange(3), dynamic=specs)
    extremes = torch.tensor([2**63 - 1, -(2**63), 5, -1])
    for positions in (torch.arange(50), torch.tensor([200]), extremes, extremes[:1]):
        for keys in (1, 40, 900):
            assert_agrees(
                package, attend, randn(2, 4, len(positions), 8), randn(2, 2, keys, 8), positions
            )


def test_keys_that_are_all_at_the_lowest_float_are_all_seen():
    def attend(q, k, mask):
        return F.scaled_dot_product_attention(q, k, k, mask)

    mask = torch.full((3, 40), torch.finfo(torch.float32).min)
    mask[1, 20], mask[2, :30] = 0, -torch.inf
    args = randn(1, 2, 3, 8), randn(1, 2, 40, 8), mask
    assert_agrees(export(attend, *args), attend, *args)


def test_heads_that_take_turns_are_not_runs():
    def attend(q, k):
        return F.scaled_dot_product_attention(q, k.repeat(1, 2, 1, 1), k.repeat(1, 2, 1, 1))

    args = randn(1, 4, 3, 8), randn(1, 2, 5, 8)
    assert_agrees(export(attend, *args), attend, *args)


@pytest.mark.parametrize(
    "select",
    [
        lambda y: y[:, -1],
        lambda y: y[1:, ::2],
        lambda y: y.transpose(0, 1)[2],
        lambda y: y[0, :, :3],
    ],
)
def test_rows_are_selected_before_a_matmul(select):
    layer = nn.Linear(20, 20)

    def model(x):
        return select(torch.tanh((layer(x) + x) / 3) * x)

    package = export(model, randn(2, 4, 20), dynamic=["dim0=b:1..", "dim1=t:3.."])
    assert_agrees(package, model, randn(3, 7, 20))


POOLINGS = {
    "mean": lambda h, mask: (h * mask[..., None].float()).sum(1) / (mask.sum(1, keepdim=True) + 1),
    "first": lambda h, mask: h[:, 0],
    "largest": lambda h, mask: h.masked_fill(mask[..., None] == 0, -9).amax(1),
    "of the padding": lambda h, mask: (h * (1 - mask[..., None])).sum(1),
    "all": lambda h, mask: h,
    "second": lambda h, mask: h[:, 1],
    "unweighted": lambda h, mask: h.mean(1) + h[:, 0],
}


@pytest.mark.parametrize("name", POOLINGS)
@pytest.mark.parametrize("dynamic", [["dim0=b", "dim1=t:2..512"], []])
def test_padding_is_left_out_where_no_result_shows_it(name, dynamic, tmp_path):
    encoder = transformers.BertModel(
        transformers.BertConfig(**SMALL), add_pooling_layer=False
    ).eval()

    def model(ids, mask):
        return POOLINGS[name](encoder(ids, attention_mask=mask).last_hidden_state, mask)

    ids, mask = torch.randint(203, (5, 40)), torch.ones(5, 40, dtype=torch.long)
    package, source = compiled(model, tmp_path, ids, mask, dynamic=dynamic, verify=False)
    assert ("live_rows" in source) == (name not in ("all", "second", "unweighted"))
    mask[1, 3:], mask[2, :37], mask[3], mask[4, ::3] = 0, 0, 0, 0
    for own in (mask, mask * 0, mask * 0 + 1):
        assert_agrees(package, model, ids, own, tolerance=1e-3)
