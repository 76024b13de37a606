"""Public architectures with random weights, at other sizes than they were traced with.

Vision models are whole. Most of `transformers` are cut to two layers.
"""

import pytest
import timm
import torch
import torchvision
import transformers
from harness import Case, auto, check_from_python, unsettled
from torch import nn, randint, randn


def settled(model, *example):
    """Batch norm gets real statistics, or the numbers would fade away from layer to layer."""
    for part in model.modules():
        if isinstance(part, nn.modules.batchnorm._BatchNorm):
            part.momentum = None
        if isinstance(part, nn.Linear) and not part.weight.any():
            part.reset_parameters()
    with torch.no_grad():
        model.train()(*example)
    return unsettled(model)


class Named(nn.Module):
    """Passes its inputs by name, and keeps the tensors among the results."""

    def __init__(self, model, *names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        results = self.model(**dict(zip(self.names, inputs, strict=True)))
        return [result for result in results.values() if torch.is_tensor(result)]


def vision(model, side=224, other=None):
    """With `other`, the height and the width are dynamic too."""
    calls = [(randn(2, 3, side, side),), (randn(1, 3, *(other or (side, side))),)]
    dynamic = (auto(0, 2, 3) if other else auto(0),)
    return Case(settled(model, randn(4, 3, side, side)), calls, dynamic, tolerance=1e-3)


def of_transformers(name, *inputs, head=transformers.AutoModel, **sizes):
    config = transformers.AutoConfig.for_model(name, **sizes)
    config.use_cache = False
    return unsettled(Named(head.from_config(config), *inputs))


def tokens(batch, length):
    mask = torch.arange(length) < randint(length // 2, length + 1, (batch, 1))
    return randint(3, 999, (batch, length)), mask.long()


def text(name, dtype=torch.float32, **sizes):
    model = of_transformers(name, "input_ids", "attention_mask", **sizes).to(dtype)
    return Case(model, [tokens(2, 16), tokens(3, 41)], ((auto(0, 1),) * 2,))


def translator(name, **sizes):
    model = of_transformers(name, "input_ids", "attention_mask", "decoder_input_ids", **sizes)
    calls = [(*tokens(batch, n), tokens(batch, m)[0]) for batch, n, m in [(2, 16, 7), (1, 30, 12)]]
    return Case(model, calls, ((auto(0, 1),) * 3,))


def audio(name, **sizes):
    model = of_transformers(name, "input_values", num_hidden_layers=2, **sizes)
    calls = [(randn(2, 8000),), (randn(3, 12345),), (randn(1, 5000),)]
    return Case(model, calls, ((auto(0, 1),),), tolerance=1e-3)


def picture(name, side=224, **sizes):
    model = of_transformers(name, "pixel_values", **sizes)
    calls = [(randn(batch, 3, side, side),) for batch in (2, 1)]
    return Case(model, calls, ((auto(0),),), tolerance=1e-3)


def whisper():
    model = of_transformers(
        "whisper", "input_features", "decoder_input_ids", encoder_layers=2, decoder_layers=2
    )
    calls = [(randn(batch, 80, 3000), tokens(batch, n)[0]) for batch, n in [(2, 5), (1, 9)]]
    return Case(model, calls, ((auto(0), auto(0, 1)),))


def clip():
    two = {"num_hidden_layers": 2}
    model = of_transformers("clip", "input_ids", "pixel_values", text_config=two, vision_config=two)
    calls = [(tokens(n, 12)[0], randn(m, 3, 224, 224)) for n, m in [(3, 2), (5, 1)]]
    return Case(model, calls, ((auto(0), auto(0)),))


def ssdlite():
    model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=4, topk_candidates=12, detections_per_img=20
    )
    box = {"boxes": torch.tensor([[9.0, 9, 99, 99]]), "labels": torch.tensor([1])}
    model = settled(model, torch.rand(4, 3, 320, 320), [box] * 4)
    calls = [([torch.rand(3, *sides)],) for sides in [(240, 300), (333, 200)]]
    return Case(model, calls, ([auto(1, 2)],), tolerance=1e-3)


class Tagger(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.embed, self.tags = nn.Embedding(1000, 96), nn.Linear(256, 9)
        self.layers = kind(96, 128, num_layers=2, bidirectional=True, batch_first=True)

    def forward(self, words):
        return self.tags(self.layers(self.embed(words))[0]).log_softmax(-1)


def tagger(kind):
    return Case(Tagger(kind), [(tokens(*sizes)[0],) for sizes in [(2, 20), (5, 7)]], (auto(0, 1),))


def video():
    model = settled(torchvision.models.video.r2plus1d_18(), randn(2, 3, 4, 56, 56))
    calls = [(randn(2, 3, 8, 56, 56),), (randn(1, 3, 8, 56, 56),)]
    return Case(model, calls, (auto(0),), tolerance=1e-3)


def optical_flow():
    class Flow(nn.Module):
        def __init__(self):
            super().__init__()
            self.raft = torchvision.models.optical_flow.raft_small()

        def forward(self, first, second):
            return self.raft(first, second, num_flow_updates=2)[-1]

    calls = [(randn(1, 3, 128, 136), randn(1, 3, 128, 136)) for _ in range(2)]
    return Case(Flow(), calls, tolerance=1e-3)


LAYERS = {"num_hidden_layers": 2}
DECODER = LAYERS | {"hidden_size": 256, "intermediate_size": 512, "vocab_size": 1000}
DECODER |= {"num_attention_heads": 4, "num_key_value_heads": 2, "pad_token_id": 0}
get = torchvision.models.get_model

ARCHITECTURES = {
    "DenseNet-121": lambda: vision(get("densenet121"), other=(200, 171)),
    "Inception v3": lambda: vision(get("inception_v3", aux_logits=False, init_weights=False), 299),
    "ShuffleNet v2": lambda: vision(get("shufflenet_v2_x1_0"), other=(200, 171)),
    "RegNetY": lambda: vision(get("regnet_y_400mf"), other=(200, 171)),
    "VGG-11": lambda: vision(get("vgg11_bn")),
    "MaxViT": lambda: vision(get("maxvit_t")),
    "Swin v2": lambda: vision(get("swin_v2_t"), 256),
    "DeepLabV3": lambda: vision(get("deeplabv3_mobilenet_v3_large", weights_backbone=None)),
    "SSDLite": ssdlite,
    "R(2+1)D": video,
    "RAFT": optical_flow,
    "EfficientNetV2": lambda: vision(timm.create_model("tf_efficientnetv2_b0"), other=(200, 171)),
    "MobileViT": lambda: vision(timm.create_model("mobilevit_xxs"), 256),
    "MLP-Mixer": lambda: vision(timm.create_model("mixer_s32_224")),
    "NFNet": lambda: vision(timm.create_model("nf_regnet_b0"), 192),
    "LeViT": lambda: vision(timm.create_model("levit_128s")),
    "EVA-02": lambda: vision(timm.create_model("eva02_tiny_patch14_224")),
    "DINOv2": lambda: picture("dinov2", **LAYERS),
    "SegFormer": lambda: picture("segformer"),
    "YOLOS": lambda: picture("yolos", head=transformers.AutoModelForObjectDetection, **LAYERS),
    "CLIP": clip,
    "RoBERTa": lambda: text("roberta", **LAYERS),
    "DistilBERT": lambda: text("distilbert", n_layers=2),
    "DeBERTa v2": lambda: text(
        "deberta-v2", relative_attention=True, pos_att_type=["p2c", "c2p"], **LAYERS
    ),
    "MPNet": lambda: text("mpnet", **LAYERS),
    "ModernBERT": lambda: text("modernbert", local_attention=16, **LAYERS),
    "BLOOM": lambda: text("bloom", vocab_size=1000),
    "Qwen3": lambda: text("qwen3", **DECODER),
    "Qwen2 in bfloat16": lambda: text("qwen2", torch.bfloat16, **DECODER),
    "Gemma 2": lambda: text("gemma2", sliding_window=8, **DECODER),
    "Mixtral": lambda: text("mixtral", num_local_experts=4, **DECODER),
    "BART": lambda: translator("bart", encoder_layers=2, decoder_layers=2),
    "T5": lambda: translator("t5", num_layers=2),
    "LSTM tagger": lambda: tagger(nn.LSTM),
    "GRU tagger": lambda: tagger(nn.GRU),
    "Whisper": whisper,
    "HuBERT": lambda: audio("hubert"),
    "WavLM": lambda: audio("wavlm"),
    "Wav2Vec2-Conformer": lambda: audio("wav2vec2-conformer"),
}


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_architecture(name):
    torch.manual_seed(0)
    check_from_python(ARCHITECTURES[name]())
