/** What fields are called in forms and comparisons, where their keys would be too terse. */
import { lastKey } from "../lib/document";
import { words } from "../lib/vocabulary";

const LABELS: Record<string, string> = {
  tp: "Tensor parallel",
  pp: "Pipeline stages",
  vpp: "Chunks per stage",
  cp: "Context parallel",
  ep: "Expert parallel",
  etp: "Expert tensor parallel",
  zero: "ZeRO stage",
  seq_len: "Sequence length",
  micro_batch: "Micro-batch",
  op: "Operation",
  bytes: "Buffer size",
  nic_gbps: "NIC speed",
  scale_up_gbps: "Scale-up rate",
  link_gbps: "Link rate",
  gpu_hour_price: "Price of a GPU-hour",
  tokens: "Tokens to train on",
  grad_dtype: "Gradient type",
  dtype: "Data type",
  top: "Plans to rank",
  replan: "Search given fields too",
  set: "Edits",
  search: "Find each cell's best plan",
  lifetime_years: "Written off over (years)",
  allocated_bytes: "Allocated memory",
  reserved_bytes: "Reserved memory",
  device_bytes: "Device memory",
  min_bytes: "Smallest size",
  max_bytes: "Largest size",
  failures_per_1000_node_days: "Failures per 1,000 node-days",
};

const UNITS: [RegExp, string][] = [
  [/_gbps$/, "Gbit/s"],
  [/_us$/, "µs"],
  [/_s$/, "s"],
];

export const fieldName = (path: string) => LABELS[lastKey(path)] ?? words(lastKey(path));

/** With its unit, for a control or an axis that holds bare numbers. */
export function fieldLabel(path: string): string {
  const unit = UNITS.find(([suffix]) => suffix.test(path))?.[1];
  return unit ? `${fieldName(path)} (${unit})` : fieldName(path);
}

const doublings = (largest: number, first = 1) =>
  Array.from({ length: Math.log2(largest / first) + 1 }, (_, step) => first * 2 ** step);

/** The stops of the fields that people like to slide. Any other value can still be typed. */
export const STOPS: Record<string, number[]> = {
  "workload.parallel.tp": doublings(32),
  "workload.parallel.pp": doublings(64),
  "workload.parallel.cp": doublings(32),
  "workload.parallel.ep": doublings(256),
  "workload.micro_batch": doublings(32),
  "workload.bytes": doublings(2 ** 34, 2 ** 10),
  "cluster.gpus": doublings(32768, 8),
  "cluster.nic_gbps": doublings(1600, 25),
  "cluster.oversubscription": [1, 2, 3, 4, 8],
};
