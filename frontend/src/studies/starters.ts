/** The study that each kind starts as, around a scenario. */
import { type Doc, valueAt, withEdits } from "../lib/document";

const NIC_SPEEDS = { field: "cluster.nic_gbps", values: [200, 400, 800] };
const OVERSUBSCRIPTION = { field: "cluster.oversubscription", values: [1, 2, 4] };
const DEGREES = [
  "tp",
  "pp",
  "vpp",
  "cp",
  "ep",
  "etp",
  "zero",
  "shard_group",
  "sequence_parallel",
  "schedule",
  "stage_layers",
];
export const SEARCHED = [
  ...DEGREES.map((key) => `workload.parallel.${key}`),
  "workload.micro_batch",
  "workload.runtime.recompute",
];

export function startStudy(kind: string, named: Doc, baseline?: Doc): Doc {
  const scenario = withEdits(named, { name: null });
  switch (kind) {
    case "search":
      return { kind, scenario: withEdits(scenario, Object.fromEntries(SEARCHED.map((path) => [path, null]))) };
    case "sweep": {
      const training = valueAt(scenario, "workload.kind") === "training";
      const second = training ? { field: "workload.micro_batch", values: [1, 2, 4] } : OVERSUBSCRIPTION;
      return { kind, base: scenario, axes: [{ ...NIC_SPEEDS, values: [100, 200, 400, 800] }, second] };
    }
    case "scaling": {
      const values = [1, 2, 4, 8, 16].map((factor) => factor * Number(valueAt(scenario, "cluster.gpus")));
      return { kind: "sweep", base: scenario, axes: [{ field: "cluster.gpus", values }] };
    }
    case "purchase":
      return { kind, scenario, rows: NIC_SPEEDS, columns: OVERSUBSCRIPTION };
    case "explore":
      return {
        kind,
        op: valueAt(scenario, "workload.op") ?? "all_reduce",
        cluster: scenario.cluster,
        algorithms: ["auto", "ring", "tree"],
      };
    case "compare":
      return { kind, baseline: baseline ?? scenario, scenario };
    case "check":
      return { kind, baseline, scenario };
    default:
      return { kind, scenario };
  }
}
