"""Where a plan's buffers lie in the scratch (a thread's working memory), and a tile's length."""

from __future__ import annotations

from rulelang.engines.native.plan import GATE_LANES, STEP, Plan, rounded

TILE = 2048
_SMALLEST_TILE = 512
_CACHED_BYTES = 8 << 10
"""Of input in a tile. With more, the fetching of one tile and the work on another overlap less."""
_CACHED_RECORD = 1 << 16
WRONG_GUESS = 2
"""The byte of the scratch that is set when a guess at backward state was wrong."""
OVERRUN = 2 * GATE_LANES
"""A loop may touch this many positions past the end of a tile."""


def is_too_long(plan: Plan, longest: int) -> bool:
    """Whether a record is better cut into tiles, with a guess, than left whole.

    A tile that holds a whole chromosome would need several times the memory of its data.
    """
    return longest > max(_CACHED_RECORD, 32 * plan.seam)


def sized(plan: Plan, longest: int) -> int:
    """How many positions a tile settles, for records of up to some length."""
    if plan.halo is not None:
        bits = sum(plan.buffers[channel.name].bits for channel in plan.channels)
        cached = rounded(8 * _CACHED_BYTES // max(bits, 1))
        return max(min(TILE, max(cached, _SMALLEST_TILE)), 8 * max(plan.halo, plan.tail))
    room = 2 * TILE
    while room < longest + plan.gap:
        room *= 4
    return room


class ScratchLayout:
    """The scratch starts with a word of flags, then come the addresses."""

    def __init__(self, plan: Plan, room: int) -> None:
        self.room = room
        self.buffers = plan.buffers
        names = [*(channel.name for channel in plan.channels), *plan.outputs.values()]
        self.coming = {} if plan.anchored else {name: 8 + 16 * n for n, name in enumerate(names)}
        """The byte that holds where the next tile's part of a channel's or an output's array is."""
        self.ports = {name: byte + 8 for name, byte in self.coming.items() if plan.is_in_place}
        """The byte that holds where this tile's part is, if that may be in the array itself."""
        self.starts: dict[str, int] = {}
        """The byte at which each buffer's tile starts."""
        at, capacity = rounded(8 + 16 * len(names)), room + max(plan.halo or 0, plan.tail)
        for name, buffer in plan.buffers.items():
            self.starts[name] = at + rounded(buffer.back * buffer.bits // 8)
            at = self.starts[name] + rounded((capacity + buffer.ahead + OVERRUN) * buffer.bits // 8)
        self.seams: dict[str, slice] = {}
        """Where a tile leaves its guess at backward state, for the next to check."""
        backward = [stage for stage in plan.stages if stage.is_backward_state and plan.is_guess]
        for name in (name for stage in backward for part in stage.parts for name in part):
            self.seams[name] = slice(at, at := at + plan.seam * plan.buffers[name].bits // 8)
        self.spare = at
        """Where the work space for turning rows into columns starts."""
        self.size = at + 16 * (capacity + STEP) * plan.anchored
        self.margins = {
            name: slice(self.starts[name] - buffer.back * buffer.bits // 8, self.starts[name])
            for name, buffer in plan.buffers.items()
            if buffer.back
        }
        """The bytes before a tile, which are all that it needs of earlier tiles."""
