"""A model under a parallel plan."""

from simcore.engine.run import Run
from simcore.forecast.context import Context, Prepared, Sections
from simcore.forecast.training.cures import memory_cures
from simcore.forecast.training.error_range import error_range
from simcore.forecast.training.findings import note_plan, note_utilisation
from simcore.forecast.training.planner import Planner
from simcore.forecast.training.report import layer_reports, model_report, training_report
from simcore.spec.result import Memory
from simcore.workloads.training.lowering import lower


def prepare(context: Context) -> Prepared:
    planner = Planner(context)
    job = planner.job()
    lowered = lower(job)
    note_plan(context.notes, planner, job)

    def sections(run: Run, memory: Memory) -> Sections:
        cures = memory_cures(context, planner, job, run, memory)
        training = training_report(job, lowered, run, context.scenario.budget, cures)
        note_utilisation(context.notes, training)
        return {
            "model": model_report(job),
            "training": training,
            "layers": layer_reports(job, lowered.stage_units[run.followed]),
            "error_range": error_range(context.notes, planner, job, run),
        }

    return Prepared("training", lowered.program, planner.site, sections, planner.policy(job))
