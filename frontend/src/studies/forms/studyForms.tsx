import { Plus } from "lucide-react";
import { Fields } from "../../form/Fields";
import { ScalarField } from "../../form/ScalarField";
import { useForm } from "../../form/scope";
import { valueAt } from "../../lib/document";
import { plural } from "../../lib/format";
import { Button } from "../../ui/Button";
import type { StudyForm } from "../StudyEditor";
import { SEARCHED } from "../starters";
import { AxisFields } from "./AxisFields";

const SHOWN_ELSEWHERE = ["name", "scenario", "base", "baseline", "cluster", "axes", "rows", "columns"];

/** A study's name and plain options, under a line that says how it works. */
export function Options({ primary, omit = [], children }: { primary: string[]; omit?: string[]; children?: string }) {
  return (
    <>
      {children && <p className="prose muted">{children}</p>}
      <Fields path="" primary={primary} omit={[...SHOWN_ELSEWHERE, ...omit]}>
        <ScalarField path="name" wide placeholder="Optional" />
      </Fields>
    </>
  );
}

function SweepSettings() {
  const { document, edit } = useForm();
  const axes: unknown[] = Array.isArray(document.axes) ? document.axes : [];
  const total = axes.reduce<number>(
    (product, axis) => product * Number(valueAt(axis, "values.length") ?? valueAt(axis, "variants.length") ?? 0),
    1,
  );
  return (
    <>
      {axes.map((_, index) => (
        <AxisFields
          key={index}
          path={`axes.${index}`}
          label={`Axis ${index + 1}`}
          onRemove={() => edit({ [`axes.${index}`]: null })}
        />
      ))}
      <div className="row">
        <Button compact icon={Plus} onClick={() => edit({ axes: [...axes, {}] })}>
          Add an axis
        </Button>
        <span className="muted">{plural(total, "combination")}</span>
      </div>
      <Options primary={[]} />
    </>
  );
}

function PurchaseSettings() {
  return (
    <>
      <AxisFields path="rows" label="Rows" priced />
      <AxisFields path="columns" label="Columns" priced />
      <Options primary={["search", "gpu_hour_price", "lifetime_years"]} />
    </>
  );
}

function CheckSettings() {
  const { document, edit } = useForm();
  const compared = document.baseline != null;
  return (
    <>
      <label className="check">
        <input
          type="checkbox"
          checked={compared}
          onChange={() => edit(compared ? { baseline: null, max_slowdown: null } : { baseline: document.scenario })}
        />
        Set it against a baseline
      </label>
      <Options primary={["max_slowdown", "max_step_time_s", "max_memory_bytes", "fail_on_tight"]}>
        A plan that does not fit always fails. Limits that are left empty are not checked; the slowdown's is 3%.
      </Options>
    </>
  );
}

export const STUDY_FORMS = {
  search: {
    model: "SearchStudy",
    question: "Which parallel plan fits, and is fastest at this global batch?",
    action: "Search",
    assumed: Object.fromEntries(SEARCHED.map((path) => [path, "any"])),
    scenarios: ["scenario"],
    Settings: () => (
      <Options primary={["top", "allow_tight", "replan"]}>
        Whatever the parallel plan leaves empty is searched, as are the micro-batch and recomputation. Fill in a field
        to hold it fixed.
      </Options>
    ),
  },
  sweep: {
    model: "SweepStudy",
    question: "How does the step change across every combination of a few fields?",
    action: "Run the sweep",
    scenarios: ["base"],
    Settings: SweepSettings,
  },
  purchase: {
    model: "PurchaseStudy",
    question: "Which network is worth its price?",
    action: "Fill the grid",
    scenarios: ["scenario"],
    Settings: PurchaseSettings,
  },
  sensitivity: {
    model: "SensitivityStudy",
    question: "What would more of each resource buy?",
    action: "Try each resource",
    scenarios: ["scenario"],
    Settings: () => (
      <Options primary={["factor"]}>
        Compute, memory bandwidth and each tier of the network are multiplied by the factor, one at a time.
      </Options>
    ),
  },
  explore: {
    model: "Explore",
    question: "What would nccl-tests print on this cluster?",
    action: "Run the sizes",
    scenarios: [],
    Settings: () => <Options primary={["op", "algorithms", "min_bytes", "max_bytes", "ranks", "ranks_per_node"]} />,
  },
  compare: {
    model: "CompareStudy",
    question: "What differs between two scenarios, and why?",
    action: "Compare",
    scenarios: ["scenario", "baseline"],
    Settings: () => (
      <Options primary={["resolution"]}>
        Edit either side on the left. One engine forecasts both, and names the change that moved each part.
      </Options>
    ),
  },
  check: {
    model: "CheckStudy",
    question: "Would this change run out of memory, or slow the step too much?",
    action: "Check",
    scenarios: ["scenario", "baseline"],
    Settings: CheckSettings,
  },
} satisfies Record<string, StudyForm>;
