import { useCalibrations } from "../api/calibrations";
import { AnyField, Fields } from "../form/Fields";
import { ScalarField } from "../form/ScalarField";
import { Section } from "../form/Section";
import { useForm } from "../form/scope";
import { isDoc, valueAt } from "../lib/document";
import { ClusterFields } from "./ClusterFields";
import { namesFile } from "./starters";
import { WorkloadFields } from "./WorkloadFields";

export function ScenarioForm({ named = true }: { named?: boolean }) {
  const { document } = useForm();
  const training = valueAt(document, "workload.kind") === "training";
  const planned = training || namesFile(document, "workload");
  return (
    <>
      <Section title="Workload">
        <WorkloadFields />
      </Section>
      {planned && (
        <Section
          key={String(training)}
          title="Parallel plan"
          optional={training ? undefined : ["workload.parallel", "workload.micro_batch"]}
        >
          <Fields path="workload.parallel" primary={["tp", "pp", "cp", "ep", "zero"]}>
            <ScalarField path="workload.micro_batch" />
          </Fields>
        </Section>
      )}
      <Section title="Cluster">
        <ClusterFields />
      </Section>
      {planned && (
        <Section title="Software" optional={["workload.runtime"]}>
          <Fields path="workload.runtime" primary={["framework", "precision", "recompute", "flash_attention"]} />
        </Section>
      )}
      <Section title="Budget" optional={["budget"]}>
        <Fields path="budget" />
      </Section>
      <Section title="Slow GPUs and bad links" optional={["faults"]}>
        <Fields path="faults" primary={["jitter", "trials", "slow_gpus", "slow_nodes", "links", "switches"]} />
      </Section>
      <Section title="Failures and checkpoints" optional={["reliability"]}>
        <Fields path="reliability" primary={["interruptions_per_week", "interval_s", "save_s", "restart_s"]} />
      </Section>
      <Section title={named ? "Name and options" : "Options"} optional={["options", "name"]}>
        <Fields path="options" primary={["network", "routing", "seed", "transfer_scale"]} omit={["calibration"]}>
          {named && <ScalarField path="name" wide />}
          <CalibrationField />
        </Fields>
      </Section>
    </>
  );
}

function CalibrationField() {
  const { document } = useForm();
  const names = useCalibrations().data?.map(({ name }) => name) ?? [];
  const path = "options.calibration";
  return isDoc(valueAt(document, path)) ? <AnyField path={path} /> : <ScalarField path={path} choices={names} wide />;
}
