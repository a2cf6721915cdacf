"""The reports of comparisons, checks, searches and grids."""

import shlex
from collections.abc import Callable

from rich.console import Group

from app.cli.views import sections
from app.cli.views.parts import (
    Blocks,
    Cell,
    amount,
    as_sets,
    bar,
    change,
    facts,
    findings,
    heading,
    joined,
    state,
    table,
    text,
    time_or_none,
)
from app.cli.views.result import memory_line
from simcore.spec.studies_reports import (
    CellPlan,
    CheckReport,
    CompareReport,
    PurchaseCell,
    PurchaseReport,
    RankedPlan,
    SearchReport,
    SensitivityReport,
)
from simcore.spec.units import seconds, size
from simcore.studies.axes import shown
from simcore.studies.figures import part_name, relative_change

_CHANGES_SHOWN = 40
_SCHEDULES = {"interleaved": "", "1f1b": "", "zero_bubble": "ZB", "dualpipe": "dual", "gpipe": "GPipe"}


def compare(report: CompareReport) -> Blocks:
    before, after = report.baseline, report.result
    yield Group(text(report.summary, "bold"), text(f"Cause: {report.cause}"))
    yield from _changes(report)
    time: list[tuple[Cell, ...]] = [
        (part_name(row.part), seconds(row.before_s), seconds(row.after_s), _signed(row.change_s, seconds), "")
        for row in report.time
    ]
    time.append(
        (
            text("step", "bold"),
            time_or_none(before.step_time_s),
            time_or_none(after.step_time_s),
            _signed(sum(row.change_s for row in report.time), seconds),
            change(report.time_change),
        )
    )
    yield table("Time", ("<part", "before", "after", "change", ""), time)
    if report.memory:
        memory: list[tuple[Cell, ...]] = [
            (
                row.category.replace("_", " "),
                size(row.before_bytes),
                size(row.after_bytes),
                _signed(row.change_bytes, size),
                "",
            )
            for row in report.memory
        ]
        old, new = before.memory.device_bytes, after.memory.device_bytes
        memory.append(
            (
                text("on the device", "bold"),
                size(old),
                size(new),
                _signed(new - old, size),
                change(relative_change(old, new)),
            )
        )
        memory.append(("verdict", state(before.memory.verdict), state(after.memory.verdict), "", ""))
        yield table(heading("Memory", "of the worst rank"), ("<category", "before", "after", "change", ""), memory)
    known = {finding.code for finding in before.findings}
    yield from findings([finding for finding in after.findings if finding.code not in known])


def check(report: CheckReport, link: str | None) -> Blocks:
    verdict = state(report.status)
    verdict.plain = verdict.plain.upper()
    verdict.stylize("bold")
    gates = [(state(gate.status), gate.message) for gate in report.gates]
    yield facts(joined(verdict, report.result.name), gates)
    if comparison := report.comparison:
        yield facts(None, [("Change", comparison.summary), ("Cause", comparison.cause)])
        yield from _changes(comparison)
    else:
        yield facts(
            None,
            [("Step time", time_or_none(report.result.step_time_s)), ("Memory", memory_line(report.result.memory))],
        )
    yield from sections.cures(report.result)
    yield from findings([finding for finding in report.result.findings if finding.severity != "info"])
    if report.status == "not_assessed" and not report.ok:
        yield text("If you know that it does not matter, pass --ignore-key KEY or --allow-not-assessed.")
    yield text(f"Engine {report.engine_version}{', on both sides' if comparison else ''}. {link or ''}", "dim")


def _changes(report: CompareReport) -> Blocks:
    changes = sorted(report.changes, key=lambda row: row.assessed)
    rows = [
        (
            row.field,
            *(text("absent", "dim") if side is None else shown(side)[:200] for side in (row.before, row.after)),
            None if row.assessed else state("not_assessed"),
        )
        for row in changes[:_CHANGES_SHOWN]
    ]
    if rows:
        more = f"{_CHANGES_SHOWN} of {len(changes):,}; --json has all" if len(changes) > _CHANGES_SHOWN else None
        yield table(heading("What changed", more), ("<input", "<from", "<to", "<"), rows)


def _signed(value: float, unit: Callable[[float], str]) -> Cell:
    if abs(value) < 1e-12:
        return ""
    return text(f"{'+' if value > 0 else '-'}{unit(abs(value))}", "red" if value > 0 else "green")


def sensitivity(report: SensitivityReport) -> Blocks:
    most = max((abs(row.time_change or 0) for row in report.resources), default=0) or 1
    rows = [
        (
            row.label,
            None if row.step_time_s is None else seconds(row.step_time_s),
            change(row.time_change),
            text(row.note, "dim") if row.note else bar(abs(row.time_change or 0) / most, "green"),
        )
        for row in report.resources
    ]
    title = heading(
        f"Each resource at {report.factor:g} times its rate",
        f"from a step of {time_or_none(report.baseline.step_time_s)}",
    )
    yield table(title, ("<resource", "step time", "change", "<"), rows)
    yield text(report.summary)


def search(report: SearchReport) -> Blocks:
    yield text(report.summary, "bold")
    if report.plans:
        columns = (
            "#",
            "tp",
            "cp",
            "pp",
            "dp",
            "ep",
            "zero",
            "mb",
            "<recomp.",
            "step",
            "?behind",
            "tok/s/GPU",
            "MFU",
            "?days",
            "?peak",
            "free",
        )
        close = any(plan.too_close for plan in report.plans)
        yield table(None, columns, [_plan_row(rank, plan) for rank, plan in enumerate(report.plans, 1)])
        legend = "pp is stages x chunks; zero is stage/shard group; mb is the micro-batch; free is the worst rank's headroom."
        yield text(f"{legend}{' ~ is too close to the best to call.' if close else ''}", "dim")
        yield from _plan_parts(report)
    if len(report.frontier) > 1:
        points = [
            (
                size(point.device_bytes),
                seconds(point.step_time_s),
                change(point.step_time_s / report.frontier[0].step_time_s - 1),
                point.label,
            )
            for point in report.frontier
        ]
        yield table("Trading time for memory", ("peak", "step", "", "<plan"), points)
    rejected = [(f"{row.plans:,}", row.reason, text(row.example, "dim")) for row in report.rejected]
    note = f"of {report.considered:,} plans; {report.forecast:,} were forecast in full"
    yield table(heading("Rejected", note), ("plans", "<reason", "?<for example"), rejected)
    yield from findings(report.findings)
    if report.plans:
        best = report.plans[0]
        ways = [("Scenario", text(as_sets(best.set), "cyan")), ("Megatron", text(shlex.join(report.flags), "cyan"))]
        yield facts("To run the winner", ways)


def _plan_row(rank: int, ranked: RankedPlan) -> tuple[Cell, ...]:
    result = ranked.result
    assert result.training is not None
    training, plan = result.training, result.training.plan
    pipeline = (
        f"{plan.pp}{f'x{plan.vpp}' if plan.vpp > 1 else ''} {_SCHEDULES[plan.schedule] if plan.pp > 1 else ''}".strip()
    )
    hybrid = f"/{plan.shard_group}" if ranked.set.get("workload.parallel.shard_group") else ""
    free = "" if ranked.headroom_bytes is None else size(ranked.headroom_bytes)
    return (
        text(f"{'~' if ranked.too_close else ''}{rank}", "bold green" if rank == 1 else ""),
        *(f"{plan.tp}{'' if plan.sequence_parallel or plan.tp == 1 else '*'}", str(plan.cp), pipeline, str(plan.dp)),
        *(
            str(plan.ep) if training.experts else "",
            f"{plan.zero}{hybrid}",
            str(plan.micro_batch),
            plan.recompute[:4].replace("sele", "sel."),
        ),
        *(
            time_or_none(result.step_time_s),
            change(ranked.behind) if rank > 1 else "",
            amount(training.tokens_per_s_per_gpu),
            f"{training.mfu:.0%}",
        ),
        *(
            amount(training.days),
            size(result.memory.device_bytes),
            text(free, "yellow" if result.memory.verdict == "tight" else ""),
        ),
    )


def _plan_parts(report: SearchReport) -> Blocks:
    steps = [(plan.result.breakdown_s, plan.result.step_time_s or 1.0) for plan in report.plans]
    parts = list(dict.fromkeys(part for breakdown, _ in steps for part, time_s in breakdown.items() if time_s))
    names = [part.removesuffix("_comm").removeprefix("pipeline_").replace("_", " ") for part in parts]
    rows = [
        (str(rank), *(f"{breakdown[part] / step_s:.1%}" if breakdown.get(part) else "" for part in parts))
        for rank, (breakdown, step_s) in enumerate(steps, 1)
    ]
    yield table(heading("Where each step goes", "traffic counts where it is exposed"), ("#", *names), rows)


def purchase(report: PurchaseReport) -> Blocks:
    yield text(report.summary, "bold")
    for title, plans in (
        ("With the present plan", [cell.present for cell in report.cells]),
        ("With each cell's best plan", [cell.best for cell in report.cells]),
    ):
        if any(plans):
            width = len(report.columns)
            rows = [
                (label, *(_grid_cell(plan) for plan in plans[row * width : (row + 1) * width]))
                for row, label in enumerate(report.rows)
            ]
            note = f"step time, by {report.row_axis} (down) and {report.column_axis} (across)"
            yield table(heading(title, note), ("<", *(label.lstrip("<?") for label in report.columns)), rows)
    chosen = [(cell, plan) for cell in report.cells if (plan := cell.best or cell.present)]
    tokens = any(plan.cost_per_million_tokens is not None for _, plan in chosen)
    if any(plan.cost_per_step is not None for _, plan in chosen):
        costs = [
            (
                _place(report, cell),
                amount(cell.price),
                _cost(cell.present, tokens),
                _cost(cell.best, tokens),
                amount(plan.break_even_price),
            )
            for cell, plan in chosen
        ]
        note = f"per {'million tokens' if tokens else 'step'}; prices are per GPU, break-even above the baseline's"
        yield table(heading("Cost", note), ("<cell", "price", "present plan", "best plan", "breaks even at"), costs)
    details = [(_place(report, cell), cell.best and cell.best.label, plan.limiting_link) for cell, plan in chosen]
    yield table("Plans and links", ("<cell", "<best plan", "<busiest link between nodes"), details)
    if errors := [(_place(report, cell), str(cell.error)) for cell in report.cells if cell.error]:
        yield facts("Errors", errors)
    yield from findings(report.findings)


def _place(report: PurchaseReport, cell: PurchaseCell) -> str:
    return f"{report.rows[cell.row]} / {report.columns[cell.column]}{' (baseline)' if (cell.row, cell.column) == report.baseline else ''}"


def _grid_cell(plan: CellPlan | None) -> Cell:
    if plan is None:
        return text("none", "dim")
    unfit = state("does_not_fit") if plan.figures.verdict == "does_not_fit" else None
    moved = change(plan.time_change)
    moved.pad_left(7 - len(moved))
    return joined(time_or_none(plan.figures.step_time_s), moved, unfit)


def _cost(plan: CellPlan | None, tokens: bool) -> str:
    cost = plan and (plan.cost_per_million_tokens if tokens else plan.cost_per_step)
    return "" if cost is None else f"{cost:,.4g}"
