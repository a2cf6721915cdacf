"""One layer of a graph, scale-up or scale-out, folded by its symmetry.

Vertices that no route can tell apart form a cell: all spines of a healthy fabric, or all GPUs under one leaf. The arcs
between two cells form a bundle. Shortest paths are searched among cells, from each target, never between all pairs.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.network.arrays import Flags, Floats, Ints, components, numbered, ragged, starts_of

_WORK_AT_ONCE = 2**22
_MOST_SET_APART = 1024
"""GPUs with unlike uplinks get a cell each, up to this many. Beyond it those with the same leaves share one split."""


class Choices(NamedTuple):
    """The bundles that lead one hop closer, for each of several distinct situations."""

    situation: Ints
    """Of each traveller."""
    first: Ints
    count: Ints
    """For each situation, its run of `bundle`."""
    bundle: Ints


class Layer:
    def __init__(self, vertices: int, gpus: int, tail: Ints, head: Ints, delay_s: Floats, gpus_forward: bool) -> None:
        """`tail` and `head` list every arc, in both directions."""
        self.vertices, self.gpus, self.tail, self.head = vertices, gpus, tail, head
        self.cell = _cells(vertices, gpus, tail, head, gpus_forward)
        self.size = np.bincount(self.cell)
        self.cells = len(self.size)
        self.is_gpu = np.zeros(self.cells, dtype=bool)
        self.is_gpu[self.cell[:gpus]] = True
        self.forwards = ~self.is_gpu | (gpus_forward & (self.size == 1))

        keys, self.bundle, self.cables = np.unique(
            self.cell[tail] * self.cells + self.cell[head], return_inverse=True, return_counts=True
        )
        self.bundle_tail, self.bundle_head = np.divmod(keys, self.cells)
        self.bundle_delay_s = np.zeros(len(keys))
        np.maximum.at(self.bundle_delay_s, self.bundle, delay_s)
        self._degree = np.bincount(self.bundle_tail, minlength=self.cells)
        self._first_bundle = starts_of(self._degree)

        # Distances are kept by place within a connected part, so thousands of separate nodes cost no more than one.
        part, part_cells = numbered(components(self.cells, self.bundle_tail, self.bundle_head))
        self.place = np.empty(self.cells, dtype=np.int64)
        self.place[np.argsort(part, kind="stable")] = ragged(part_cells)[1]
        self.width = int(part_cells.max())
        self._targets_at_once = max(1, _WORK_AT_ONCE // int(np.bincount(part, self._degree).max() + 1))

    def bundles_from(self, cell: Ints) -> tuple[Ints, Ints]:
        """Every bundle out of each of these cells, and which of them it leaves."""
        owner, offset = ragged(self._degree[cell])
        return owner, self._first_bundle[cell][owner] + offset

    def searches(self, source: Ints, target: Ints) -> Iterator[tuple[Ints, "Search"]]:
        """Batches of these pairs of cells, by index, each with its distances. Every pair must have a path."""
        targets, row = np.unique(target, return_inverse=True)
        order = np.argsort(row, kind="stable")
        starts = np.arange(0, len(targets), self._targets_at_once)
        for start, chosen in zip(starts, np.split(order, np.searchsorted(row[order], starts[1:])), strict=False):
            batch = targets[start : start + self._targets_at_once]
            yield chosen, Search(self, batch, row[chosen] - start, source[chosen])


class Search:
    """Breadth first from each target, and no further than its sources. `row` is each pair's target."""

    def __init__(self, layer: Layer, targets: Ints, row: Ints, source: Ints) -> None:
        self.layer, self.targets, self.row, self.source = layer, targets, row, source
        # One more than the distance, so that untouched pages of zeros mean "not reached".
        self._mark = np.zeros((len(targets), layer.width), dtype=np.int32)
        wanted = np.zeros(self._mark.shape, dtype=bool)
        wanted[row, layer.place[source]] = True
        at, cell, mark = np.arange(len(targets)), targets, 1
        missing = np.bincount(np.unique(row * layer.cells + source) // layer.cells, minlength=len(targets))
        while len(at):
            self._mark[at, layer.place[cell]] = mark
            missing -= np.bincount(at[wanted[at, layer.place[cell]]], minlength=len(targets))
            onward = (layer.forwards[cell] & (missing[at] > 0)) | (mark == 1)
            owner, bundle = layer.bundles_from(cell[onward])
            at, cell = at[onward][owner], layer.bundle_head[bundle]
            fresh = self._mark[at, layer.place[cell]] == 0
            at, cell = np.divmod(np.unique(at[fresh] * layer.cells + cell[fresh]), layer.cells)
            mark += 1

    def hops_left(self, row: Ints, cell: Ints) -> Ints:
        """From a GPU in the target's own cell, the way is up to a switch and down again."""
        hops = self._mark[row, self.layer.place[cell]].astype(np.int64) - 1
        return np.where(hops == 0, 2, hops)

    def choices(self, row: Ints, cell: Ints) -> Choices:
        layer = self.layer
        keys, situation = np.unique(row * layer.cells + cell, return_inverse=True)
        row, cell = np.divmod(keys, layer.cells)
        owner, bundle = layer.bundles_from(cell)
        head, hops = layer.bundle_head[bundle], self.hops_left(row, cell)[owner]
        closer = (self._mark[row[owner], layer.place[head]] == hops) & (layer.forwards[head] | (hops == 1))
        count = np.bincount(owner[closer], minlength=len(keys))
        return Choices(situation, starts_of(count), count, bundle[closer])


def _mixed(value: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser, so that sums of these stand for multisets."""
    value = (value + np.uint64(0x9E3779B97F4A7C15)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> 27)) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> 31)


def _refined(colour: Ints, tail: Ints, head: Ints, neighbour_colour: Ints) -> Ints:
    signature = _mixed(_mixed(colour.astype(np.uint64)) >> 1)
    np.add.at(signature, tail, _mixed(neighbour_colour.astype(np.uint64))[head])
    return numbered(signature)[0]


def _equitable(colour: Ints, tail: Ints, head: Ints) -> Ints:
    """Splits colours until all vertices of one have equally many neighbours of each other."""
    colour = numbered(colour)[0]
    while (finer := _refined(colour, tail, head, colour)).max() > colour.max():
        colour = finer
    return colour


def _cells(vertices: int, gpus: int, tail: Ints, head: Ints, gpus_forward: bool) -> Ints:
    vertex = np.arange(vertices)
    is_gpu = vertex < gpus
    colour = np.where(is_gpu, 1 + _refined(np.zeros_like(vertex), tail, head, vertex), 0)
    if gpus_forward:
        # Where the GPUs of one domain are wired differently, any of them may have to forward.
        domain = components(vertices, tail, head)
        apart = _varies(domain[:gpus], colour[:gpus], vertices)[domain] & is_gpu
        return _equitable(np.where(apart, vertices + 1 + vertex, colour), tail, head)
    colour = _equitable(colour, tail, head)
    apart = _varies(tail, colour[head], vertices) & is_gpu
    if 0 < apart.sum() <= _MOST_SET_APART:
        return _equitable(np.where(apart, vertices + vertex, colour), tail, head)
    return colour


def _varies(owner: Ints, value: Ints, owners: int) -> Flags:
    """Whether each owner has more than one distinct value."""
    any_one = np.zeros(owners, dtype=np.int64)
    any_one[owner] = value
    return np.bincount(owner[value != any_one[owner]], minlength=owners) > 0
