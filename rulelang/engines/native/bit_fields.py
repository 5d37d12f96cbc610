"""All that a theory asks of a symbol, as the bit fields of one entry in one table.

A look-up in a large table takes one position at a time, and an input may need many: one for each
view and pattern, and one more for each long set or table. With fields it needs one, and the rest
is shifts of whole vectors:

    table t = {...}    set names = {...}       entry = t + 50  |  names << 7
"""

from __future__ import annotations

import numpy as np

from rulelang.engines.native.channels import PAD, Channel, Coded, Entries
from rulelang.engines.native.simplify import is_gathered
from rulelang.program.nodes import Extent, Node, Operation, Ref
from rulelang.program.walk import rewrite_all, walk

_CELL_BITS = 32


class BitField(Operation):
    """Of (cell,): one of the `entries`, from the bits that start at `shift`.

    They hold it less the least entry, xor the same for padding, so that padding's cell is 0.
    """

    shift: int
    entries: Entries

    def _extent(self) -> Extent:
        return self.entries.extent


def field_bits(entries: Entries) -> int:
    return (entries.extent.high - entries.extent.low).bit_length()


def pack_fields(
    bodies: dict[str, Node], bounds: dict[str, Extent], shuffles: bool
) -> dict[str, Channel]:
    """Read each input through fields if that takes fewer look-ups. Gives the new channels."""
    inputs: dict[str, dict[tuple[Channel, Entries], Coded]] = {}
    for leaf in walk(*bodies.values()):
        if isinstance(leaf, Coded) and leaf.channel.holds == "symbols" and not leaf.channel.whole:
            inputs.setdefault(leaf.channel.input, {})[leaf.channel, leaf.entries] = leaf
    channels, places = dict[str, Channel](), dict[object, tuple[str, int]]()
    for name, functions in inputs.items():
        lookups = sum(is_gathered(leaf, shuffles) for leaf in functions.values())
        lookups += len({channel for channel, _ in functions if channel.is_recoded})
        cells: list[dict[Coded, int]] = []
        used = _CELL_BITS
        for leaf in functions.values():
            if used + (bits := field_bits(leaf.entries)) > _CELL_BITS:
                cells.append({})
                used = 0
            cells[-1][leaf], used = used, used + bits
        if len(cells) >= lookups or any(field_bits(each) > _CELL_BITS for _, each in functions):
            continue
        for shifts in cells:
            channel = _channel(name, len(channels), shifts)
            channels[channel.name] = channel
            bounds[channel.name] = Extent(0, int(np.iinfo(channel.dtype).max))
            places.update(((x.channel, x.entries), (channel.name, at)) for x, at in shifts.items())

    def read(node: Node) -> Node:
        if not (isinstance(node, Coded) and (place := places.get((node.channel, node.entries)))):
            return node
        cell = Ref(place[0], bounds[place[0]], offset=node.offset)
        return BitField((cell,), place[1], node.entries)

    if places:
        bodies.update(zip(list(bodies), rewrite_all(list(bodies.values()), read), strict=True))
    return channels


def _channel(name: str, number: int, shifts: dict[Coded, int]) -> Channel:
    end = max(shift + field_bits(leaf.entries) for leaf, shift in shifts.items())
    dtype = np.min_scalar_type((1 << end) - 1)
    fields = {leaf.channel: np.zeros(leaf.channel.codes, dtype) for leaf in shifts}
    for leaf, shift in shifts.items():
        entries, low = leaf.entries, leaf.entries.extent.low
        values = np.full(leaf.channel.codes, entries.usual - low, dtype)
        values[list(entries.listed)] = [value - low for value in entries.listed.values()]
        fields[leaf.channel] |= (values ^ values[PAD]) << shift
    return Channel(name, holds=f"fields {number}", fields=fields)
