"""A job's time and memory alone, on healthy GPUs: what cures and fits need, at half the cost of a whole result."""

from simcore.engine.executor import execute
from simcore.forecast.context import Prepared
from simcore.forecast.memory import memory_report
from simcore.forecast.training.planner import Planner
from simcore.spec.result import Memory
from simcore.workloads.training.job import Job
from simcore.workloads.training.lowering import lower


def time_and_memory(planner: Planner, job: Job) -> tuple[float, Memory]:
    program = lower(job).program
    run = execute(program)
    return run.step_time_s, memory_report(Prepared("training", program, planner.site, memory=planner.policy(job)), run)
