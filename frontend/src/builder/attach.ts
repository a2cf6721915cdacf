/** Where a dropped file goes in a scenario. */
import type { Upload } from "../api/types";
import { type Doc, type Edits, same, valueAt } from "../lib/document";
import { namesFile, STARTERS } from "./starters";

function workloadEdits(scenario: Doc, { id, format, summary }: Upload): Edits {
  // A file written where a path stood keeps the fields beside it.
  if (valueAt(scenario, "workload.file") != null) return { "workload.file": null, "workload.upload": id };
  const edits: Edits = { workload: { upload: id } };
  if (same(scenario.budget, STARTERS.training.budget)) edits.budget = null;
  if (!Object.values(STARTERS).some(({ cluster }) => same(cluster, scenario.cluster))) return edits;
  // The user has not said what the cluster is, so it follows the file. A profiler trace runs as it was recorded.
  const gpus = summary.gpus ?? summary.world_size ?? summary.ranks;
  if (format.includes("kineto")) edits.cluster = null;
  else if (typeof gpus === "number") edits.cluster = { ...STARTERS.training.cluster, gpus };
  return edits;
}

/** Undefined for a file that has no place in a scenario. */
export function attachEdits(scenario: Doc, upload: Upload): Edits | undefined {
  const reference = { upload: upload.id };
  switch (upload.role) {
    case "workload":
      return workloadEdits(scenario, upload);
    case "cluster":
      return valueAt(scenario, "cluster.file") == null
        ? { cluster: reference, "cluster.system": valueAt(scenario, "cluster.system") }
        : { "cluster.file": null, "cluster.upload": upload.id };
    case "model": {
      const takesModel = namesFile(scenario, "workload") || valueAt(scenario, "workload.kind") === "training";
      return { ...(takesModel ? {} : STARTERS.training), "workload.model": reference };
    }
    case "groups":
      return { "workload.groups": reference };
    case "system":
      return { "cluster.system": reference };
    case "calibration":
      return { "options.calibration": reference };
    default:
      return undefined;
  }
}
