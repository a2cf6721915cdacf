import { useTimeline } from "../../api/jobs";
import type { Schemas, Timeline } from "../../api/types";
import { Plot } from "../../charts/Plot";
import { binaryTicks, type PlotSpec } from "../../charts/plotSpec";
import { bytes, seconds } from "../../lib/format";
import { memoryCategory, memoryOrder } from "../../lib/vocabulary";
import { Empty, Loaded } from "../../ui/States";

type Stage = Schemas["StageMemory"];

function curveSpec(curve: Timeline["memory"][number], stage: Stage, step_s: number, capacity: number | null): PlotSpec {
  const times = [...curve.time_s, Math.max(step_s, curve.time_s.at(-1) ?? 0)];
  const series = memoryOrder(Object.keys(curve.by_category_bytes))
    .map((name) => {
      const held = curve.by_category_bytes[name] ?? [];
      const points = times.map((x, index) => ({ x, y: held[Math.min(index, held.length - 1)] ?? 0 }));
      return { ...memoryCategory(name), kind: "area" as const, points };
    })
    .filter(({ points }) => points.some(({ y }) => y > 0));
  return {
    x: { title: "Time into the step", format: seconds, min: 0, max: times.at(-1) },
    y: { title: "Device memory", format: bytes, ...binaryTicks(Math.max(stage.device_bytes, capacity ?? 0)) },
    series,
    rules: [
      { x: stage.peak_at_s, label: "Peak" },
      ...(capacity == null ? [] : [{ y: capacity, label: `Capacity, ${bytes(capacity)}` }]),
    ],
  };
}

export function MemoryCurve({ jobId, stage, capacity }: { jobId: string; stage: Stage; capacity: number | null }) {
  return (
    <Loaded query={useTimeline(jobId)} waiting="Tracing the step">
      {({ memory, step_time_s }) => {
        const curve = memory.find((candidate) => candidate.stage === stage.name);
        return curve ? (
          <Plot height={320} {...curveSpec(curve, stage, step_time_s, capacity)} />
        ) : (
          <Empty title="This stage has no curve" />
        );
      }}
    </Loaded>
  );
}
