"""Floors for whole sets of plans, from what one layer costs. They are cheaper and looser than the planner's own."""

from dataclasses import dataclass

from simcore.forecast.training.planner import Planner
from simcore.spec.training import Parallel
from simcore.studies.search.space import Depth, Pipeline
from simcore.workloads.schedules import SPLIT_BACKWARD
from simcore.workloads.training.job import Job
from simcore.workloads.training.layout import Units
from simcore.workloads.training.passes import Unit
from simcore.workloads.training.stages import cut_layers

_ROUNDING = 1 - 1e-9


@dataclass(frozen=True, slots=True)
class LayerCosts:
    """For one micro-batch. A layer's figures are the least of any of the model's kinds of layer."""

    model_s: float
    layer_s: float
    layer_forward_s: float
    head_s: float
    layer_bytes: float
    """Of activations, from its forward pass until its backward one."""


class Floors:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._chunks: dict[tuple[int, int], tuple[int, ...]] = {}

    def layer_costs(self, job: Job) -> LayerCosts:
        units, settings = Units(job), job.settings
        layers = {units.layer(kind, settings.recompute): count for kind, count in job.model.kind_counts.items()}
        partial = settings.recompute_layers or settings.recompute_every
        head_s = _seconds(units.head)
        return LayerCosts(
            model_s=_seconds(units.embedding) + sum(count * _seconds(unit) for unit, count in layers.items()) + head_s,
            layer_s=min(map(_seconds, layers)),
            layer_forward_s=min(unit.forward.seconds for unit in layers),
            head_s=head_s,
            layer_bytes=0.0 if partial else min(unit.saved_bytes for unit in layers),
        )

    def depth_time_s(self, costs: LayerCosts, depth: Depth) -> float:
        """The model's work, spread evenly over the stages."""
        return _ROUNDING * depth.micro_batches * costs.model_s / depth.pipelines[0].pp

    def pipeline(self, costs: LayerCosts, pipeline: Pipeline, micro_batches: int) -> tuple[float, float]:
        """Seconds and bytes: each stage's own work after the wait for its first micro-batch, and the first's activations."""
        pp, vpp, schedule = pipeline
        chunks = self._chunk_layers(pp, vpp)
        if schedule == "dualpipe":
            return 0.0, 0.0
        passing_s = costs.layer_forward_s if schedule in SPLIT_BACKWARD else costs.layer_s
        time_s, before = 0.0, 0
        for stage in range(pp):
            own_s = sum(chunks[stage::pp]) * costs.layer_s + (costs.head_s if stage == pp - 1 else 0.0)
            time_s = max(time_s, before * passing_s + micro_batches * own_s)
            before += chunks[stage]
        rounds = chunks[::pp][:-1] or chunks[:1]
        in_flight = micro_batches if schedule == "gpipe" else min(pp, micro_batches)
        return _ROUNDING * time_s, _ROUNDING * in_flight * sum(rounds) * costs.layer_bytes

    def _chunk_layers(self, pp: int, vpp: int) -> tuple[int, ...]:
        if (pp, vpp) not in self._chunks:
            planner = self._planner
            parallel = planner.fields.parallel or Parallel()
            by_cost = planner.profile.balances_stages
            self._chunks[pp, vpp] = cut_layers(
                planner.model, parallel, pp, vpp if pp > 1 else 1, planner.seq_len, by_cost
            )
        return self._chunks[pp, vpp]


def _seconds(unit: Unit) -> float:
    return unit.forward.seconds + unit.backward.seconds + (unit.weight.seconds if unit.weight else 0.0)
