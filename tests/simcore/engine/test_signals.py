"""Lanes that wake each other, against a clock that ticks through every second."""

from hypothesis import given
from hypothesis import strategies as st

from simcore.engine.executor import execute
from simcore.engine.program import Block, Lane, Program, RankClass, Task, compute

LANES = 3


@st.composite
def graphs(draw):
    """Steps as (lane, seconds, earlier steps that it needs). A step's number is its signal."""
    return [
        (
            draw(st.integers(0, LANES - 1)),
            draw(st.integers(1, 4)),
            tuple(draw(st.lists(st.integers(0, step - 1), max_size=2))) if step else (),
        )
        for step in range(draw(st.integers(1, 12)))
    ]


def starts_by_ticking(steps, ready_first):
    starts, ends, free_at, now = {}, {}, [0] * LANES, 0
    while len(starts) < len(steps):
        for lane in range(LANES):
            left = [step for step, (own, _, _) in enumerate(steps) if own == lane and step not in starts]
            allowed = left if ready_first[lane] else left[:1]
            ready = [step for step in allowed if all(ends.get(need, now + 1) <= now for need in steps[step][2])]
            if ready and free_at[lane] <= now:
                starts[ready[0]] = now
                free_at[lane] = ends[ready[0]] = now + steps[ready[0]][1]
        now += 1
    return starts


@given(graphs(), st.lists(st.booleans(), min_size=LANES, max_size=LANES))
def test_every_step_starts_when_a_ticking_clock_would_start_it(steps, ready_first):
    lanes = []
    for lane in sorted({own for own, _, _ in steps}):
        own = [step for step in range(len(steps)) if steps[step][0] == lane]
        tasks = [Task(Block("work", [compute("work", float(steps[step][1]))])) for step in own]
        needs = [steps[step][2] for step in own]
        lanes.append(Lane(f"lane {lane}", tasks, range(len(own)), needs, own, ready_first=ready_first[lane]))

    run = execute(Program([RankClass("rank 0", [0], lanes)], signals=len(steps)))
    starts = {step: at for lane in lanes for step, at in zip(lane.gives, run.times[lane].start_s, strict=True)}
    assert starts == starts_by_ticking(steps, ready_first)
