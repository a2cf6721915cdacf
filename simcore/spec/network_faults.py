"""Faults of links and switches."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from simcore.spec.base import Index, Input, Label, Positive, Share


class Damage(Input):
    dead: bool = False
    """Carries nothing; traffic takes the shortest routes that remain."""
    rate_factor: Annotated[Positive, Field(le=1)] | None = None
    """The share of its rate that remains: 0.5 is half rate."""
    loss: Share | None = None
    """The probability that a packet is lost and must be sent again."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        impaired = self.rate_factor is not None or self.loss is not None
        if self.dead and impaired:
            raise ValueError("found 'dead' beside 'rate_factor' or 'loss'; expected a dead part or an impaired one")
        if not impaired and "dead" not in self.model_fields_set:
            raise ValueError("found no fault; expected 'dead: true', 'rate_factor' or 'loss'")
        return self


class LinkFault(Damage):
    link: Label
    """Both ends, as results name them: `leaf0-spine3`. `gpu5-leaf` is every cable from GPU 5 to a leaf, and
    `gpu5-leaf1#2` one of several parallel cables, counted from 0."""


class SwitchFault(Damage):
    switch: Label | Index
    """Its name, such as `spine3`, or its id in a SimAI topology. The fault applies to each of its cables."""


class NetworkFaults(Input):
    """The network's share of a scenario's `faults`."""

    links: Annotated[tuple[LinkFault, ...], Field(max_length=4096)] = ()
    """Degraded, lossy or dead cables."""
    switches: Annotated[tuple[SwitchFault, ...], Field(max_length=4096)] = ()
    """Degraded, lossy or dead switches."""
