"""When a plan does not fit: what filled the memory, and the ways out, each with its own forecast."""

from dataclasses import dataclass
from typing import Any

from simcore.engine.run import Run
from simcore.forecast.context import Context
from simcore.forecast.training.figures import time_and_memory
from simcore.forecast.training.planner import Planner
from simcore.forecast.training.remedies import Edits, Remedy, partial_recomputation, remedies
from simcore.spec.edits import edited
from simcore.spec.errors import InputError
from simcore.spec.findings import Fix
from simcore.spec.result import Memory
from simcore.spec.result_training import Cure
from simcore.spec.training import Parallel, Runtime, TrainingFields
from simcore.spec.units import size
from simcore.workloads.training.job import Job

_MOST_CURES = {"does_not_fit": 5, "tight": 2}
_LEAST_FREED = 0.01
"""Of the peak."""
_FIXES_SHOWN = 3
_MOST_COMBINED = 4
_VERDICTS = "fits", "tight", "does_not_fit"


@dataclass(frozen=True, slots=True)
class _Candidate:
    remedy: Remedy
    job: Job
    device_bytes: float
    """Estimated: the present peak, less what the change takes off the memory floor."""
    floor_s: float


def memory_cures(context: Context, planner: Planner, job: Job, run: Run, memory: Memory) -> tuple[Cure, ...]:
    """Also adds the finding. Every remedy is screened by the floors, and only the best few are run."""
    if memory.verdict not in _MOST_CURES or memory.capacity_bytes is None:
        return ()
    cures: list[Cure] = []
    if context.rerun is not None:
        candidates = _Screen(planner, job, memory).best(_MOST_CURES[memory.verdict])
        priced = (_priced(context, planner, candidate, run, memory) for candidate in candidates)
        cures = sorted((cure for cure in priced if cure and cure.freed_bytes > 0), key=_rank)
    fixes = [Fix(label=_label(cure), set=cure.set) for cure in cures[:_FIXES_SHOWN]]
    if memory.verdict == "tight":
        context.notes.info("memory-tight", f"{_peak(memory)} That is within the forecast's error of the limit.", *fixes)
    else:
        context.notes.error("out-of-memory", f"The plan does not fit. {_peak(memory)}", *fixes)
    return tuple(cures)


def _rank(cure: Cure) -> tuple[int, float]:
    return _VERDICTS.index(cure.verdict), cure.device_bytes if cure.verdict == "does_not_fit" else cure.step_time_s


def _label(cure: Cure) -> str:
    outcome = {"fits": "fits", "tight": "tight"}.get(cure.verdict, "still does not fit")
    return f"{cure.label}: frees {size(cure.freed_bytes)}, step time {cure.slowdown:+.1%}, {outcome}"


def _peak(memory: Memory) -> str:
    worst = memory.stages[memory.worst_stage]
    largest = sorted(worst.by_category_bytes.items(), key=lambda item: -item[1])[:4]
    parts = ", ".join(f"{name.replace('_', ' ')} {size(size_bytes)}" for name, size_bytes in largest)
    who = worst.name.capitalize() if len(memory.stages) > 1 else "Each GPU"
    needs = f"{size(worst.device_bytes)} of {size(memory.capacity_bytes or 0)}"
    return f"{who} needs {needs} during {worst.peak_during}: {parts}."


class _Screen:
    def __init__(self, planner: Planner, job: Job, memory: Memory) -> None:
        self._planner, self._job, self._memory = planner, job, memory
        self._working_bytes = memory.device_bytes - planner.memory_floor_bytes(job)
        self._room_bytes = (memory.capacity_bytes or 0) * planner.policy(job).tight_above

    def best(self, most: int) -> list[_Candidate]:
        """Those that should fit, fastest first; then those that free the most."""
        found = [each for remedy in remedies(self._job, self._memory) if (each := self._useful(remedy))]
        found += self._partial(found)
        if not any(each.device_bytes <= self._room_bytes for each in found):
            found += self._combined(found)
        fitting = sorted((each for each in found if each.device_bytes <= self._room_bytes), key=lambda c: c.floor_s)
        others = sorted((each for each in found if each.device_bytes > self._room_bytes), key=lambda c: c.device_bytes)
        return (fitting + others)[:most]

    def _useful(self, remedy: Remedy, present_bytes: float | None = None) -> _Candidate | None:
        planner = self._planner
        try:
            job = planner.job(_variant(planner.fields, remedy.edits))
            device_bytes = planner.memory_floor_bytes(job) + self._working_bytes
            if device_bytes > (present_bytes or self._memory.device_bytes) * (1 - _LEAST_FREED):
                return None
            return _Candidate(remedy, job, device_bytes, planner.time_floor_s(job))
        except InputError:
            return None

    def _partial(self, found: list[_Candidate]) -> list[_Candidate]:
        """The fewest recomputed layers that make room: memory falls in proportion to them."""
        full = next((each for each in found if each.remedy.edits.get("runtime.recompute") == "full"), None)
        if full is None or full.device_bytes >= self._room_bytes:
            return []
        present_bytes, most = self._memory.device_bytes, max(self._job.plan.chunk_layers)
        already = self._job.settings.recompute_layers
        share = (present_bytes - self._room_bytes) / (present_bytes - full.device_bytes)
        layers = already + int(share * (most - already)) + 1
        candidate = self._useful(partial_recomputation(layers)) if layers < most else None
        return [candidate] if candidate else []

    def _combined(self, found: list[_Candidate]) -> list[_Candidate]:
        """No single change is enough, so add them up, the largest first."""
        ranked = sorted(found, key=lambda each: each.device_bytes)
        if not ranked:
            return []
        together, steps = ranked[0], 1
        for other in ranked[1:]:
            if together.device_bytes <= self._room_bytes or steps == _MOST_COMBINED:
                break
            label = f"{together.remedy.label}; {other.remedy.label[0].lower()}{other.remedy.label[1:]}"
            if more := self._useful(Remedy(label, together.remedy.edits | other.remedy.edits), together.device_bytes):
                together, steps = more, steps + 1
        return [together] if steps > 1 else []


def _variant(fields: TrainingFields, edits: Edits) -> TrainingFields:
    parts: dict[str, dict[str, Any]] = {"": {}, "parallel": {}, "runtime": {}}
    for path, value in edits.items():
        part, _, name = path.rpartition(".")
        parts[part][name] = tuple(value) if isinstance(value, list) else value
    parallel = (fields.parallel or Parallel()).model_copy(update=parts["parallel"])
    runtime = (fields.runtime or Runtime()).model_copy(update=parts["runtime"])
    return fields.model_copy(update={**parts[""], "parallel": parallel, "runtime": runtime})


def _priced(context: Context, planner: Planner, candidate: _Candidate, run: Run, memory: Memory) -> Cure | None:
    scenario, given = context.scenario, planner.fields.parallel
    edits = {
        f"workload.{path}": value
        for path, value in candidate.remedy.edits.items()
        if value is not None or getattr(given, path.removeprefix("parallel."), None) is not None
    }
    try:
        if scenario.faults or scenario.options.network == "flow" or planner.fields is not scenario.workload:
            assert context.rerun is not None
            result = context.rerun(edited(scenario, {**edits, "options.strict": None}))
            step_time_s, after = result.step_time_s or 0.0, result.memory
        else:
            step_time_s, after = time_and_memory(planner, candidate.job)
    except InputError:
        return None
    return Cure(
        label=candidate.remedy.label,
        set=edits,
        freed_bytes=memory.device_bytes - after.device_bytes,
        device_bytes=after.device_bytes,
        verdict=after.verdict,
        step_time_s=step_time_s,
        slowdown=step_time_s / run.step_time_s - 1,
    )
