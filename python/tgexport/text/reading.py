"""From tokenizer.json to tables. What the kernels cannot do exactly is refused."""

import base64
import json
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from ..errors import UnsupportedError
from . import characters
from .tables import MOST_STAGES, Field, Model, Normaliser, Splitter, Tables

Settings = dict[str, Any]
Stage = list[int]
DROPPED, SPACED = 1, 2
UNKNOWN_PENALTY = 10  # below Unigram's lowest score
# Byte-level tokenizers spell each byte as a letter: itself if that is visible.
_VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_HIDDEN = [byte for byte in range(256) if byte not in _VISIBLE]
BYTE_OF = {chr(byte): byte for byte in _VISIBLE} | {chr(256 + i): b for i, b in enumerate(_HIDDEN)}


def refuse(what: str) -> NoReturn:
    raise UnsupportedError(f"error: this tokenizer has {what}, which tgexport does not support")


def _expect_unset(kind: str, settings: Settings, *names: str) -> None:
    for name in filter(settings.get, names):
        refuse(f"the {kind} {settings['type']} with {name} = {settings[name]!r}")


def _parts(settings: Settings | None, key: str) -> Iterator[Settings]:
    if settings and settings["type"] == "Sequence":
        yield from (inner for part in settings[key] for inner in _parts(part, key))
    elif settings:
        yield settings


def _spaces() -> Any:
    return characters.runs(json.dumps({"type": "WhitespaceSplit"})) == characters.UNSEEN


def _mapping(t: Tables, *normalisers: Settings) -> Stage:
    both = json.dumps({"type": "Sequence", "normalizers": normalisers})
    values = np.zeros(len(characters.ASKED), np.int32)
    for i, new in characters.changes(both).items():
        is_spaced = new == f" {chr(characters.ASKED[i])} "
        values[i] = SPACED if is_spaced else t.string(new.encode()) if new else DROPPED
    return [Normaliser.MAP_CHARACTERS, t.pages(characters.for_all(values))]


def _normalisers(t: Tables, own: Settings) -> list[Stage]:
    def ordering() -> Stage:
        return [Normaliser.ORDER_MARKS, t.pages(characters.ranks_of_marks())]

    match own:
        case {"type": "BertNormalizer", "strip_accents": strips, "lowercase": lowers} if strips or (
            strips is None and lowers
        ):
            cleaning = own | {"strip_accents": False, "lowercase": False}
            rest = own | {"clean_text": False, "handle_chinese_chars": False}
            return [_mapping(t, cleaning, {"type": "NFD"}), ordering(), _mapping(t, rest)]
        case {"type": "BertNormalizer" | "Lowercase" | "StripAccents" | "Nmt"}:
            return [_mapping(t, own)]
        case {"type": "NFD" | "NFKD"}:
            return [_mapping(t, own), ordering()]
        case {"type": "Replace", "pattern": {"String": pattern}} if (
            len(pattern) == 1 and ord(pattern) < 4 * characters.PLANE
        ):
            return [_mapping(t, own)]
        case {"type": "Replace", "pattern": {"Regex": " {2,}"}}:
            return [[Normaliser.JOIN_SPACES, t.string(own["content"].encode())]]
        case {"type": "Strip"}:
            return [[Normaliser.STRIP, own["strip_left"] + 2 * own["strip_right"]]]
        case {"type": "Precompiled"}:
            data = base64.b64decode(own["precompiled_charsmap"])
            end = 4 + int.from_bytes(data[:4], "little")
            parts = t.list(np.frombuffer(data[4:end], "<i4")), t.string(data[end:])
            return [[Normaliser.MAP_GRAPHEMES, *parts, t.pages(characters.grapheme_classes())]]
    refuse(f"the normalizer {own['type']}" + f" of {own.get('pattern')}" * ("pattern" in own))


def _splitter(t: Tables, own: Settings) -> Stage:
    match own:
        case {"type": "BertPreTokenizer" | "WhitespaceSplit" | "Whitespace" | "Digits"} | {
            "type": "Punctuation",
            "behavior": "Isolated" | "Removed" | "Contiguous",
        }:
            return [Splitter.RUNS, t.pages(characters.runs(json.dumps(own)))]
        case {"type": "Metaspace", "prepend_scheme": "always" | "never" as scheme}:
            mark = t.string(own["replacement"].encode())
            return [Splitter.MARK_SPACES, mark, scheme == "always", own["split"]]
        case {"type": "ByteLevel", "use_regex": True}:
            kinds = enumerate([r"\p{L}", r"\p{N}", r"\s"], 1)
            classes = sum(number * characters.matching(pattern) for number, pattern in kinds)
            return [Splitter.AS_GPT_2, t.pages(classes), own["add_prefix_space"]]
    settings = {name: value for name, value in own.items() if name != "type"}
    refuse(f"the pre-tokenizer {own['type']} with {settings}")


def _word_piece(t: Tables, own: Settings) -> Stage:
    ids = {token.encode(): number for token, number in own["vocab"].items()}
    trie, later = t.trie(ids, own["continuing_subword_prefix"].encode())
    if own["unk_token"] not in own["vocab"]:
        refuse("no unknown token in its vocabulary")
    longest = min(own["max_input_chars_per_word"], 2**31 - 1)
    return [Model.WORD_PIECE, trie, own["vocab"][own["unk_token"]], longest, later]


def _byte_pairs(t: Tables, own: Settings) -> Stage:
    _expect_unset(
        "model", own, "dropout", "continuing_subword_prefix", "end_of_word_suffix", "ignore_merges"
    )
    ids, merges = own["vocab"], own["merges"]
    by_byte = [ids.get(letter, -1) for letter in sorted(BYTE_OF, key=BYTE_OF.__getitem__)]
    if -1 in by_byte:
        _expect_unset("model", own, "unk_token", "byte_fallback")
    ranks = {(ids[left], ids[right]): rank for rank, (left, right) in enumerate(merges)}
    merged = [ids[left + right] for left, right in merges]
    return [Model.BYTE_PAIRS, t.list(by_byte), t.map(ranks), t.list(merged)]


def _unigram(t: Tables, own: Settings) -> Stage:
    _expect_unset("model", own, "byte_fallback")
    if own["unk_id"] is None:
        refuse("no unknown token in its vocabulary")
    trie, _ = t.trie({piece.encode(): number for number, (piece, _) in enumerate(own["vocab"])})
    scores = [score for _, score in own["vocab"]]
    scores.append(min(scores) - UNKNOWN_PENALTY)
    return [Model.UNIGRAM, trie, own["unk_id"], t.list(np.array(scores, "<f8").view("<i4"))]


def _model(t: Tables, own: Settings, splitters: list[Settings]) -> Stage:
    """The kernel merges bytes, which is what a byte-level pre-tokenizer leaves."""
    in_bytes = [splitter["type"] == "ByteLevel" for splitter in splitters]
    if any(in_bytes[:-1]) or any(in_bytes) != (own["type"] == "BPE"):
        refuse(
            f"the model {own['type']} after {', '.join(s['type'] for s in splitters) or 'nothing'}"
        )
    makers = {"WordPiece": _word_piece, "BPE": _byte_pairs, "Unigram": _unigram}
    return (
        makers[own["type"]](t, own) if own["type"] in makers else refuse(f"the model {own['type']}")
    )


def _added_tokens(t: Tables, tokens: list[Settings], normaliser: Any, are_normalised: bool) -> int:
    values: dict[bytes, int] = {}
    for token in (token for token in tokens if token["normalized"] == are_normalised):
        if token["single_word"]:
            refuse(f"the added token {token['content']!r} with single_word")
        text = token["content"]
        text = normaliser.normalize_str(text) if normaliser and are_normalised else text
        values.setdefault(text.encode(), 4 * token["id"] + token["lstrip"] + 2 * token["rstrip"])
    return t.trie(values)[0]


def _template(processor: Settings | None) -> tuple[list[int], list[int]]:
    """The ids before a text, and those after it."""
    before: list[int] = []
    after: list[int] = []
    for own in _parts(processor, "processors"):
        if own["type"] in ("BertProcessing", "RobertaProcessing"):
            before, after = [own["cls"][1], *before], [*after, own["sep"][1]]
        elif own["type"] == "TemplateProcessing":
            texts = [i for i, piece in enumerate(own["single"]) if "Sequence" in piece]
            if len(texts) != 1:
                refuse(f"a template with {len(texts)} texts")
            names = [piece.get("SpecialToken", {}).get("id") for piece in own["single"]]
            ids: list[list[int]] = [
                own["special_tokens"][name]["ids"] if name else [] for name in names
            ]
            before, after = sum(ids[: texts[0]], []) + before, after + sum(ids[texts[0] :], [])
        elif own["type"] != "ByteLevel":
            refuse(f"the post-processor {own['type']}")
    return before, after


def _texts(token: str, decoder: Any, kind: str | None) -> tuple[bytes, bytes]:
    """As the first token, and as a later one."""
    if kind == "ByteLevel":
        data = (
            bytes(map(BYTE_OF.__getitem__, token)) if {*token} <= BYTE_OF.keys() else token.encode()
        )
        return data, data
    if kind is None:
        return token.encode(), b" " + token.encode()
    if kind not in ("WordPiece", "Metaspace"):
        refuse(f"the decoder {kind}")
    return decoder.decode([token]).encode(), decoder.decode(["a", token])[1:].encode()


def _decoding(t: Tables, backend: Any, whole: Settings) -> tuple[int, int]:
    skipped = {None, *(token["content"] for token in whole["added_tokens"] if token["special"])}
    decoder, kind = backend.decoder, whole["decoder"] and whole["decoder"]["type"]
    tokens = map(backend.id_to_token, range(max(backend.get_vocab().values()) + 1))
    texts = [
        (0, 0) if token in skipped else [*map(t.string, _texts(token, decoder, kind))]
        for token in tokens
    ]
    return t.list([first for first, _ in texts]), t.list([later for _, later in texts])


def _stages(t: Tables, stages: list[Stage]) -> int:
    if len(stages) > MOST_STAGES:
        refuse(f"more than {MOST_STAGES} steps in its normalizer or its pre-tokenizer")
    return t.list([*map(t.list, stages)])


def tables_of(backend: Any) -> Any:
    """Of a `tokenizers.Tokenizer`, as an array of int32."""
    whole, t = json.loads(backend.to_str()), Tables()
    normalisers = [
        s for own in _parts(whole["normalizer"], "normalizers") for s in _normalisers(t, own)
    ]
    splitters = [*_parts(whole["pre_tokenizer"], "pretokenizers")]
    before, after = _template(whole["post_processor"])
    cut = whole["truncation"]
    fields = {
        Field.SPACES: t.pages(_spaces()),
        Field.RAW_TOKENS: _added_tokens(t, whole["added_tokens"], backend.normalizer, False),
        Field.NORMALISED_TOKENS: _added_tokens(t, whole["added_tokens"], backend.normalizer, True),
        Field.NORMALISERS: _stages(t, normalisers),
        Field.SPLITTERS: _stages(t, [_splitter(t, own) for own in splitters]),
        Field.MODEL: t.list(_model(t, whole["model"], splitters)),
        Field.IDS_BEFORE: t.list(before),
        Field.IDS_AFTER: t.list(after),
        Field.MOST_IDS: min(cut["max_length"] - len(before + after), 2**31 - 1) if cut else 0,
        Field.CUTS_FRONT: bool(cut) and cut["direction"] == "Left",
    }
    fields[Field.FIRST_TEXTS], fields[Field.LATER_TEXTS] = _decoding(t, backend, whole)
    for field, value in fields.items():
        t.words[field] = value
    return np.array(t.words, np.int32)
