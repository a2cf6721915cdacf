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

export function startStudy(kind: string, named: Doc, baseline?: Doc): Doc {
  const scenario = withEdits(named, { name: null });
  switch (kind) {
    case "search": {
      const open = Object.fromEntries(DEGREES.map((key) => [`workload.parallel.${key}`, null]));
      return {
        kind,
        scenario: withEdits(scenario, { ...open, "workload.micro_batch": null, "workload.runtime.recompute": null }),
      };
    }
    case "sweep": {
      const training = valueAt(scenario, "workload.kind") === "training";
      const second = training ? { field: "workload.micro_batch", values: [1, 2, 4] } : OVERSUBSCRIPTION;
      return { kind, base: scenario, axes: [{ ...NIC_SPEEDS, values: [100, 200, 400, 800] }, second] };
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
