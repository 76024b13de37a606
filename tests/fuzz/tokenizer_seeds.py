"""Makes the tokenizer fuzzer's first inputs, with small tables: tokenizer_seeds.py FOLDER."""

import sys
from pathlib import Path

from tgexport.text import characters
from tgexport.text.reading import tables_of
from tgexport.text.tables import Tables
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, trainers
from tokenizers import normalizers as n
from tokenizers import pre_tokenizers as p

TEXTS = ["The cat's 12  hats <s>.", "Ünïcöde e\u0301\u0323, and\r\nmore ", "a" * 200, " the<s> THE"]
SETTINGS = {"vocab_size": 90, "special_tokens": ["<unk>", "<s>"], "show_progress": False}
KINDS = [
    (
        models.WordPiece(unk_token="<unk>"),
        trainers.WordPieceTrainer(**SETTINGS),
        n.BertNormalizer(),
        p.BertPreTokenizer(),
        decoders.WordPiece(),
    ),
    (
        models.BPE(),
        trainers.BpeTrainer(**SETTINGS),
        n.Strip(),
        p.Sequence([p.Digits(), p.ByteLevel()]),
        decoders.ByteLevel(),
    ),
    (
        models.Unigram(),
        trainers.UnigramTrainer(unk_token="<unk>", **SETTINGS),
        n.Sequence([n.Precompiled(characters.map_of_a()), n.Replace(Regex(" {2,}"), " ")]),
        p.Metaspace(),
        decoders.Metaspace(),
    ),
]

CHARACTERS = 0x400
all_pages, all_changes = Tables.pages, characters.changes
Tables.pages = lambda self, values: all_pages(self, values[:CHARACTERS])
characters.changes = lambda step: {i: new for i, new in all_changes(step).items() if i < CHARACTERS}
folder = Path(sys.argv[1])
folder.mkdir(parents=True)
for kind, (model, trainer, *steps) in enumerate(KINDS):
    own = Tokenizer(model)
    own.normalizer, own.pre_tokenizer, own.decoder = steps
    own.train_from_iterator(TEXTS, trainer)
    own.add_tokens([AddedToken("THE", lstrip=True, rstrip=True)])
    own.enable_truncation(30, direction="left" if kind else "right")
    for number, text in enumerate(map(str.encode, TEXTS)):
        (folder / f"{kind}_{number}").write_bytes(
            bytes([len(text)]) + text + tables_of(own).tobytes()
        )
