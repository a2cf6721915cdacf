"""What holds for a block whenever it runs: its streams, its collectives and its bytes."""

from typing import NamedTuple

from simcore.collectives.cost import CommCost
from simcore.engine.program import Block, Hold, Op, Wait

SCRATCH = "communication"
"""The category under which a library's scratch is held while its operation is issued."""


class Facts(NamedTuple):
    once: Block
    """The block without its repeats."""
    streams: tuple[str, ...]
    """The streams and tags that it launches on or waits for."""
    comms: dict[CommCost, int]
    launched: frozenset[CommCost]
    operations: int
    net_by_category: dict[str, float]
    net_bytes: float
    peak_bytes: float
    """Above what was held at its start."""
    peak_item: int
    """The item of `once` that reaches the peak, or -1 if nothing is ever held above the start."""


class FactSheet(dict[Block, Facts]):
    """Each block's facts, worked out when first asked for."""

    def __missing__(self, block: Block) -> Facts:
        facts = self[block] = self._single(block) if block.repeat == 1 else self._repeated(block)
        return facts

    def _single(self, block: Block) -> Facts:
        streams: dict[str, None] = {}
        comms: dict[CommCost, int] = {}
        launched: set[CommCost] = set()
        net: dict[str, float] = {}
        held = peak = 0.0
        operations, peak_item = 0, -1
        for index, item in enumerate(block.items):
            if type(item) is Op:
                operations += 1
                reached = held + _note_op(item, streams, comms, launched)
            elif type(item) is Hold:
                net[item.category] = net.get(item.category, 0.0) + item.size_bytes
                reached = held = held + item.size_bytes
            elif type(item) is Wait:
                streams[item.on] = None
                continue
            else:
                inner = self[item]  # type: ignore[index]
                streams.update(dict.fromkeys(inner.streams))
                launched |= inner.launched
                for comm, count in inner.comms.items():
                    comms[comm] = comms.get(comm, 0) + count
                for category, size_bytes in inner.net_by_category.items():
                    net[category] = net.get(category, 0.0) + size_bytes
                operations += inner.operations
                reached = held + inner.peak_bytes
                held += inner.net_bytes
            if reached > peak:
                peak, peak_item = reached, index
        return Facts(block, tuple(streams), comms, frozenset(launched), operations, net, held, peak, peak_item)

    def _repeated(self, block: Block) -> Facts:
        times = block.repeat
        once = self[Block(block.name, block.items if times else ())]
        return Facts(
            once.once,
            once.streams,
            {comm: count * times for comm, count in once.comms.items()},
            once.launched,
            once.operations * times,
            {category: size_bytes * times for category, size_bytes in once.net_by_category.items()},
            once.net_bytes * times,
            once.peak_bytes + max(once.net_bytes, 0.0) * (times - 1),
            once.peak_item,
        )

    def until_peak(self, block: Block) -> Block:
        """The start of `block`, up to the moment at which it holds the most."""
        facts = self[block]
        if facts.peak_item < 0:
            return Block(block.name, ())
        earlier = Block(block.name, block.items, block.repeat - 1 if facts.net_bytes > 0 else 0)
        last = block.items[facts.peak_item]
        if isinstance(last, Block):
            last = self.until_peak(last)
        elif isinstance(last, Op) and last.comm is not None:
            last = Hold(SCRATCH, last.comm.scratch_bytes)
        return Block(block.name, [earlier, *block.items[: facts.peak_item], last])


def _note_op(op: Op, streams: dict[str, None], comms: dict[CommCost, int], launched: set[CommCost]) -> int:
    """Enter an operation in the tallies, and return the scratch that it needs."""
    if op.stream:
        streams[op.stream] = streams[op.tag or op.stream] = None
    if op.comm is None:
        return 0
    comms[op.comm] = comms.get(op.comm, 0) + 1
    if op.stream:
        launched.add(op.comm)
    return op.comm.scratch_bytes
