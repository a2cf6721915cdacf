"""Ranked plans, and the purchase grid."""

import shlex

from app.cli.views.parts import (
    Blocks,
    Cell,
    amount,
    as_sets,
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
from simcore.spec.studies_reports import (
    CellPlan,
    PurchaseCell,
    PurchaseReport,
    RankedPlan,
    SearchReport,
)
from simcore.spec.units import seconds, size

_SCHEDULES = {"interleaved": "", "1f1b": "", "zero_bubble": "ZB", "dualpipe": "dual", "gpipe": "GPipe"}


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
