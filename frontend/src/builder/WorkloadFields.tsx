import { usePresets } from "../api/catalog";
import { AnyField, Fields } from "../form/Fields";
import { FileChip } from "../form/FileChip";
import { ScalarField } from "../form/ScalarField";
import { useForm } from "../form/scope";
import { isDoc, valueAt } from "../lib/document";
import { words } from "../lib/vocabulary";
import { Button } from "../ui/Button";
import { Segmented } from "../ui/Choice";
import { namesFile, STARTERS } from "./starters";

const KINDS = (Object.keys(STARTERS) as (keyof typeof STARTERS)[]).map((kind) => [kind, words(kind)] as const);
const PRIMARY: Record<string, string[]> = {
  training: ["seq_len", "global_batch"],
  collective: ["op", "bytes", "ranks", "strategy"],
  transfer: ["direction", "dispatch", "tensor"],
};
const SHOWN_ELSEWHERE = ["micro_batch", "parallel", "runtime"];

export function WorkloadFields() {
  const { document, edit } = useForm();
  if (namesFile(document, "workload")) {
    return (
      <Fields path="workload" primary={[]} omit={SHOWN_ELSEWHERE}>
        <FileChip
          path="workload"
          onRemove={() =>
            edit({ workload: STARTERS.training.workload, cluster: document.cluster ?? STARTERS.training.cluster })
          }
        />
      </Fields>
    );
  }
  const kind = String(valueAt(document, "workload.kind"));
  return (
    <>
      <div>
        <Segmented
          label="Kind of workload"
          options={KINDS}
          value={kind}
          onChange={(next) => next !== kind && edit({ budget: null, reliability: null, ...STARTERS[next] })}
        />
      </div>
      <Fields key={kind} path="workload" primary={PRIMARY[kind] ?? []} omit={["model", ...SHOWN_ELSEWHERE]}>
        {kind === "training" && <ModelField />}
      </Fields>
    </>
  );
}

/** A preset by name, which can be opened up into its shape; or a dropped config.json. */
function ModelField() {
  const { document, edit } = useForm();
  const models = usePresets().data?.models ?? [];
  const path = "workload.model";
  const model = valueAt(document, path);
  const toPreset = () => edit({ [path]: STARTERS.training.workload.model });
  if (namesFile(document, path)) return <FileChip path={path} onRemove={toPreset} />;
  if (isDoc(model)) {
    return (
      <>
        <AnyField path={path} />
        <button type="button" className="more full" onClick={toPreset}>
          Use a preset instead
        </button>
      </>
    );
  }
  const shape = models.find(({ name }) => name === model)?.shape;
  return (
    <div className="full beside">
      <ScalarField path={path} choices={models.map(({ name }) => name)} />
      <Button
        disabled={!shape}
        onClick={() => edit({ [path]: JSON.parse(JSON.stringify(shape, (_, value) => value ?? undefined)) })}
      >
        Edit shape
      </Button>
    </div>
  );
}
