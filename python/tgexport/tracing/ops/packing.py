"""Padded and packed sequences, in ops that the compiler has. Packed rows go step by step."""

from typing import Any

import torch

from ..values import numbers


def _require(holds: torch.Tensor, message: str) -> None:
    torch.ops.aten._assert_async.msg(holds.all(), message)


def pack(padded: Any, lengths: Any, batch_first: bool) -> Any:
    padded = padded.transpose(0, 1) if batch_first else padded
    steps = torch.arange(padded.shape[0], device=padded.device)
    _require((lengths > 0) & (lengths <= padded.shape[0]), "a sequence's length is out of range")
    _require(lengths == lengths.sort(descending=True)[0], "the lengths are not in falling order")
    is_filled = steps.unsqueeze(1) < lengths.to(padded.device)
    counts = is_filled.sum(1).cpu()
    return torch.ops.aten.index(padded, [is_filled]), counts.masked_select(counts > 0)


def pad(rows: Any, counts: Any, batch_first: bool, padding: Any, total_length: Any) -> Any:
    steps, batch = counts.shape[0], counts.select(0, 0).item()
    if total_length > 0:
        if total_length < steps:
            raise ValueError("total_length is less than the longest sequence")
        counts = torch.nn.functional.pad(counts, (0, total_length - steps))
    is_filled = torch.arange(batch) < counts.unsqueeze(1)
    padded = rows.new_full([*is_filled.shape, *rows.shape[1:]], padding)
    padded.index_put_((is_filled.to(rows.device),), rows)
    return padded.transpose(0, 1) if batch_first else padded, is_filled.sum(0)


def pad_all(
    sequences: Any, batch_first: bool = False, value: Any = 0.0, side: str = "right"
) -> Any:
    longest = numbers.extreme(max, 0, *(x.shape[0] for x in sequences))
    padded = []
    for x in sequences:
        room = x.new_full([longest - x.shape[0], *x.shape[1:]], value)
        padded.append(torch.cat([x, room] if side == "right" else [room, x]))
    return torch.stack(padded, int(not batch_first))
