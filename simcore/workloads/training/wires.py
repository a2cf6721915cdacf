"""A job's collectives: which ranks form each group, and what an operation costs within a step."""

from dataclasses import replace
from functools import lru_cache
from math import ceil

from simcore.collectives.cost import CommCost
from simcore.spec.groups import CollectiveOp, Groups
from simcore.workloads.training.job import Job

_groups = lru_cache(maxsize=256)(Groups)


class Wires:
    """Prices each distinct collective once, so that equal ones are the same object."""

    def __init__(self, job: Job) -> None:
        plan, gpus = job.plan, job.plan.gpus
        expert_ranks, shards, expert_shards = plan.ep * plan.etp, plan.shard_group, plan.expert_shard_group
        self.tp = _groups("tp", plan.tp, 1, gpus)
        self.cp = _groups("cp", plan.cp, plan.tp, gpus)
        self.cp_back = _groups("cp", plan.cp, plan.tp, gpus, None, True)
        self.etp = _groups("tp", plan.etp, 1, gpus)
        self.ep = _groups("ep", plan.ep, plan.etp, gpus)
        self.pp = _groups("pp", plan.pp, plan.stage_gpus, gpus)
        self.pp_back = _groups("pp", plan.pp, plan.stage_gpus, gpus, None, True)
        self.shards = _groups("dp", shards, plan.tp, gpus), _groups("dp_ep", expert_shards, expert_ranks, gpus)
        """For dense and for routed parameters."""
        self.copies = (
            _groups("dp", plan.replicas // shards, plan.tp * shards, gpus),
            _groups("dp_ep", plan.expert_replicas // expert_shards, expert_ranks * expert_shards, gpus),
        )
        """The ranks that hold the same shard, under hybrid sharding."""
        self._job = job
        self._priced: dict[tuple[CollectiveOp, Groups, int], CommCost] = {}

    def price(self, op: CollectiveOp, groups: Groups, size_bytes: float) -> CommCost | None:
        """None where there is nothing to send."""
        if groups.size == 1 or size_bytes <= 0:
            return None
        key = op, groups, ceil(size_bytes)
        if (cost := self._priced.get(key)) is None:
            alone, tuning = self._job.library.price(*key), self._job.tuning
            scale = tuning.all_to_all if op == "all_to_all" else tuning.collective
            cost = self._priced[key] = replace(alone, time_s=alone.time_s * scale, latency_s=alone.latency_s * scale)
        return cost
