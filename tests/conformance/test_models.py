"""Public architectures with random weights, at other sizes than they were traced with."""

import pytest
import torch
import torchvision
import transformers
from harness import Case, auto, check, unsettled


@pytest.mark.parametrize("name", ["resnet18", "resnext50_32x4d", "mobilenet_v3_small"])
def test_vision(name, tmp_path):
    torch.manual_seed(0)
    model = unsettled(torchvision.models.get_model(name))
    calls = [(torch.randn(shape),) for shape in [(2, 3, 96, 96), (1, 3, 131, 77), (3, 3, 65, 70)]]
    case = Case(model, calls, (auto(0, 2, 3),))
    check(case, case.trace(), tmp_path)


class Encoder(torch.nn.Module):
    def __init__(self, config):
        super().__init__()
        self.model = transformers.AutoModel.from_config(config)

    def forward(self, tokens, mask):
        return self.model(input_ids=tokens, attention_mask=mask).last_hidden_state


@pytest.mark.parametrize("name", ["bert", "gpt2", "llama", "bert decomposed", "llama decomposed"])
def test_text(name, tmp_path):
    def call(batch, length):
        mask = torch.arange(length) < torch.randint(1, length + 1, (batch, 1))
        return torch.randint(99, (batch, length)), mask.long()

    torch.manual_seed(0)
    name, _, decomposed = name.partition(" ")
    sizes = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 99}
    config = transformers.AutoConfig.for_model(name, **sizes, intermediate_size=80, use_cache=False)
    case = Case(
        unsettled(Encoder(config)), [call(2, 9), call(1, 70), call(5, 3)], (auto(0, 1),) * 2
    )
    program = case.trace()
    check(case, program.run_decompositions() if decomposed else program, tmp_path)
