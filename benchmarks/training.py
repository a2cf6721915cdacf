"""What a training forecast costs as its job grows, and how far one measured run carries over a sweep of plans."""

from statistics import median
from typing import Any

from benchmarks.measuring import Work, measure
from simcore import simulate
from simcore.forecast.simulate import context_of
from simcore.forecast.training.figures import time_and_memory
from simcore.forecast.training.planner import Planner
from simcore.spec.training_fit import CalibrateTraining, MeasuredRun
from simcore.studies.calibrate_training import calibrate_training
from simcore.studies.training_runs import PublishedRun, published_runs
from simcore.workloads.training.presets import model_preset

SIZES = {
    "16,384 GPUs, 128 layers, 64 micro-batches": (16_384, 128, 64),
    "10 x GPUs": (163_840, 128, 64),
    "10 x layers": (16_384, 1280, 64),
    "10 x micro-batches": (16_384, 128, 640),
}


def large_job(gpus: int, layers: int, micro_batches: int) -> dict[str, Any]:
    model = model_preset("llama3-405b").model_dump() | {"layers": layers}
    workload = {"kind": "training", "model": model, "seq_len": 8192, "global_batch": gpus // 128 * micro_batches}
    workload |= {"parallel": {"tp": 8, "pp": 16, "vpp": 2}, "runtime": {"framework": "nemo"}}
    return {"workload": workload, "cluster": {"accelerator": "h200-sxm", "gpus": gpus}}


def one_forecast(gpus: int, layers: int, micro_batches: int) -> Work:
    simulate(large_job(128, 32, 16))
    return lambda: simulate(large_job(gpus, layers, micro_batches))


def errors_after_one_run(sweep: list[PublishedRun]) -> list[float]:
    """Calibrated on each run in turn, the errors on all the others."""
    planners, errors = [Planner(context_of(run.scenario, None)) for run in sweep], []
    for seen in sweep:
        measured = MeasuredRun(scenario=seen.scenario, step_time_s=seen.step_time_s)
        fit = calibrate_training(CalibrateTraining(kind="calibrate_training", runs=(measured,))).fit
        for run, planner in zip(sweep, planners, strict=True):
            if run is not seen and run.step_time_s:
                planner.fit = fit
                errors.append(abs(time_and_memory(planner, planner.job())[0] / run.step_time_s - 1))
    return errors


def main() -> None:
    for name, sizes in SIZES.items():
        cost = measure(one_forecast, *sizes)
        print(f"{name}: {1000 * cost.cpu_s:.0f} ms, {cost.peak_mib:.0f} MiB")
    every = []
    for name in sorted({run.sweep for run in published_runs()} - {""}):
        errors = errors_after_one_run([run for run in published_runs() if run.sweep == name])
        print(f"{name}: {median(errors):.1%} median error after calibrating on one run")
        every += errors
    print(f"all sweeps: {median(every):.1%}")


if __name__ == "__main__":
    main()
