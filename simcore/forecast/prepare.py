"""Hands a scenario to the kind of workload that it holds."""

from importlib import import_module

from simcore.forecast.context import Context, Prepared
from simcore.forecast.kinds import layer_table
from simcore.spec.errors import InputError
from simcore.spec.findings import Notes
from simcore.spec.layer_table import LayerTable
from simcore.spec.scenario import FileWorkload


def prepare_context(context: Context) -> Prepared:
    workload = context.scenario.workload
    if not isinstance(workload, FileWorkload):
        return import_module(f"simcore.forecast.kinds.{workload.kind}").prepare(context)
    record = context.load(workload, "workload")
    if isinstance(record, LayerTable):
        return layer_table.prepare(context, record)
    kind = "launch" if type(record).__name__ == "LaunchConfig" else "trace"
    return import_module(f"simcore.forecast.kinds.{kind}").prepare(context, record)


def refuse_warnings(notes: Notes) -> None:
    """What `options.strict` asks for."""
    warnings = [finding for finding in notes.findings if finding.severity == "warning"]
    if warnings:
        message = " ".join(warning.message for warning in warnings)
        raise InputError(warnings[0].code, f"refused under options.strict: {message}")
