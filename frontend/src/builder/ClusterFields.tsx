import { usePresets } from "../api/catalog";
import { AnyField, Fields } from "../form/Fields";
import { FileChip } from "../form/FileChip";
import { ScalarField } from "../form/ScalarField";
import { useForm } from "../form/scope";
import { isDoc, valueAt } from "../lib/document";
import { namesFile, STARTERS } from "./starters";

/** A name from the presets, or the user's own figures where the document has them. */
function PresetField({ path, names = [] }: { path: string; names?: { name: string }[] }) {
  const { document } = useForm();
  return isDoc(valueAt(document, path)) ? (
    <AnyField path={path} />
  ) : (
    <ScalarField path={path} choices={names.map(({ name }) => name)} />
  );
}

export function ClusterFields() {
  const { document, edit } = useForm();
  const presets = usePresets().data;
  const filed = namesFile(document, "cluster");
  return (
    <Fields
      path="cluster"
      primary={filed ? [] : ["gpus", "nic_gbps", "oversubscription"]}
      omit={["accelerator", "fabric"]}
    >
      {filed && <FileChip path="cluster" onRemove={() => edit({ cluster: STARTERS.training.cluster })} />}
      <PresetField path="cluster.accelerator" names={presets?.accelerators} />
      <PresetField path="cluster.fabric" names={presets?.fabrics} />
    </Fields>
  );
}
