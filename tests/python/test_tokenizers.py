"""tgexport.Tokenizer against `tokenizers`."""

import functools
import json
import random
import subprocess

import numpy as np
import pytest
import tgexport
import tokenizers
import torch
import transformers
from exporting import export
from tgexport.tool import _program
from tokenizers import AddedToken, Regex, decoders, models, normalizers, pre_tokenizers, trainers

PRETRAINED = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "distilbert/distilgpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-t5/t5-small",
    "openai/whisper-tiny",
]
SCRIPTS = [
    *[(0, 0x80), (0x20, 0x7F), (0x61, 0x7B), (0x80, 0x250), (0x300, 0x370), (0x370, 0x530)],
    *[(0x590, 0x700), (0x900, 0xA00), (0xE00, 0xE80), (0x1100, 0x1200), (0x1E00, 0x2200)],
    *[(0x2000, 0x2070), (0x3000, 0x3400), (0x4E00, 0xA000), (0xAC00, 0xD7A4), (0xF900, 0x10000)],
    *[(0x1D400, 0x1D800), (0x1F1E6, 0x1F200), (0x1F300, 0x1FB00), (0xE000, 0x110000)],
]
WORDS = ["the", "The", "THE", "cat's", "we'll", "I'M", "unbelievable", "naïve", "İstanbul", "ΟΔΟΣ"]
WORDS += ["2026", "3.14", "...", "e\u0301", "ﬁ", "▁", "##ing"]
GAPS = ["", "", " ", " ", " ", "  ", "\n", "\r\n", "\t ", " \n\n ", "\u00a0", "\u200d", "\ufe0f"]


def strings(count, specials=()):
    pick = random.Random(count)

    def word():
        if pick.random() < 0.3:
            return pick.choice(specials if specials and pick.random() < 0.2 else WORDS)
        script = pick.choice(SCRIPTS)
        return "".join(chr(pick.randrange(*script)) for _ in range(pick.randrange(1, 7)))

    return [
        pick.choice(GAPS) + "".join(word() + pick.choice(GAPS) for _ in range(pick.randrange(9)))
        for _ in range(count)
    ]


def as_tensor(text):
    return torch.tensor([*text.encode()], dtype=torch.uint8)


def package_of(tokenizer, **options):
    entries = {
        "encode": tgexport.Entry(tokenizer.encode, (as_tensor("an example"),), dynamic="dim0"),
        "decode": tgexport.Entry(tokenizer.decode, (torch.arange(5, 9),), dynamic="dim0"),
    }
    return tgexport.export(entries, backend="tcc", **options)


def assert_same_ids(package, encode, backend, count):
    added = [token.content for token in backend.get_added_tokens_decoder().values()]
    pick, size = np.random.default_rng(0), backend.get_vocab_size()
    for text in strings(count, added):
        ids = encode(text)
        assert package["encode"](text.encode()).tolist() == ids, ascii(text)
        for some in (np.array(ids, np.int64), pick.integers(size, size=5)):
            assert package["decode"](some).tobytes().decode() == backend.decode(some.tolist()), some


@pytest.mark.parametrize("name", PRETRAINED)
def test_pretrained(name):
    try:
        theirs = transformers.AutoTokenizer.from_pretrained(name)
    except OSError:
        pytest.skip("the model hub cannot be reached")
    package = package_of(tgexport.Tokenizer(theirs))
    assert_same_ids(package, lambda text: theirs(text).input_ids, theirs.backend_tokenizer, 10_000)
    for word in ("a" * 2**20, "ab1" * 2**18, " " * 2**20, "e" + "\u0301\u0323" * 2**18):
        assert package["encode"](word.encode()).tolist() == theirs(word).input_ids


@functools.cache
def trained(kind):
    specials = {"special_tokens": ["<unk>", "<s>"], "vocab_size": 1500, "show_progress": False}
    if kind == "WordPiece":
        own = tokenizers.Tokenizer(models.WordPiece(unk_token="<unk>"))
        own.normalizer = normalizers.Sequence(
            [normalizers.NFKD(), normalizers.Lowercase(), normalizers.StripAccents()]
        )
        own.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.Whitespace(), pre_tokenizers.Digits()]
        )
        own.decoder, trainer = decoders.WordPiece(), trainers.WordPieceTrainer(**specials)
    elif kind == "BPE":
        own = tokenizers.Tokenizer(models.BPE())
        own.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.Punctuation("contiguous"), pre_tokenizers.ByteLevel()]
        )
        own.decoder, trainer = decoders.ByteLevel(), trainers.BpeTrainer(**specials)
    else:
        own = tokenizers.Tokenizer(models.Unigram())
        own.normalizer = normalizers.Sequence(
            [normalizers.Nmt(), normalizers.Strip(), normalizers.Replace(Regex(" {2,}"), " ")]
        )
        own.pre_tokenizer, own.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        trainer = trainers.UnigramTrainer(unk_token="<unk>", **specials)
    own.train_from_iterator(strings(200), trainer)
    own.add_tokens(
        [AddedToken("The", lstrip=True), AddedToken("<x>", rstrip=True, normalized=False)]
    )
    return own


@pytest.mark.parametrize("kind", ["WordPiece", "BPE", "Unigram"])
def test_other_steps(kind):
    own = trained(kind)
    assert_same_ids(
        package_of(tgexport.Tokenizer(own)), lambda text: own.encode(text).ids, own, 2000
    )


@pytest.mark.parametrize("side", ["left", "right"])
def test_only_max_length_cuts_and_nothing_pads(side):
    own = tokenizers.Tokenizer.from_str(trained("WordPiece").to_str())
    own.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A <s>", special_tokens=[("<s>", 1)]
    )
    own.enable_padding(length=50)
    own.enable_truncation(3)
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=own, truncation_side=side)
    whole, cut = (package_of(tgexport.Tokenizer(fast, most))["encode"] for most in (None, 7))
    for text in strings(100):
        assert whole(text.encode()).tolist() == fast(text).input_ids
        assert cut(text.encode()).tolist() == fast(text, truncation=True, max_length=7).input_ids


def test_a_file_with_a_byte_order_mark_and_the_command(tmp_path):
    own, text = trained("BPE"), "Grüße,\r\n世界"
    (tmp_path / "tokenizer.json").write_text(own.to_str(), encoding="utf-8-sig")
    package_of(tgexport.Tokenizer(tmp_path / "tokenizer.json"), output=tmp_path / "m.tgx")
    (tmp_path / "in.txt").write_bytes(text.encode())
    subprocess.run([_program(), "run", "m.tgx", "in.txt", "-o", "out"], cwd=tmp_path, check=True)
    assert np.load(tmp_path / "out/0.npy").tolist() == own.encode(text).ids


def test_inside_a_model():
    class Bag(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.tokenizer, self.table = (
                tgexport.Tokenizer(trained("Unigram")),
                torch.nn.Embedding(2000, 4),
            )

        def forward(self, text):
            return self.table(self.tokenizer(text)).sum(0)

    model = Bag()
    package = export(model, as_tensor("an example"), dynamic="dim0")
    for text in strings(20):
        np.testing.assert_allclose(
            package(text.encode()), model(as_tensor(text)).detach(), atol=1e-5
        )
    for text, offset in [
        (b"caf\xe9", 3),
        (b"\xed\xa0\x80", 0),
        (b"ab\xc0\xaf", 2),
        (b"a\xf4\x90\x80\x80", 1),
    ]:
        with pytest.raises(
            tgexport.GuardError, match=f"not UTF-8.* at offset {offset}.*test_tokenizers.py"
        ):
            package(text)


@pytest.mark.parametrize(
    ("part", "settings", "name"),
    [
        ("normalizer", {"type": "NFC"}, "NFC"),
        ("pre_tokenizer", {"type": "UnicodeScripts"}, "UnicodeScripts"),
        ("decoder", {"type": "Fuse"}, "Fuse"),
        ("model", {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}, "WordLevel"),
    ],
)
def test_anything_else_is_refused_by_name(part, settings, name):
    whole = json.loads(trained("WordPiece").to_str()) | {part: settings}
    with pytest.raises(tgexport.UnsupportedError, match=name):
        tgexport.Tokenizer(tokenizers.Tokenizer.from_str(json.dumps(whole)))
