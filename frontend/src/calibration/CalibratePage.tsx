import { useParams } from "wouter";
import { STARTERS } from "../builder/starters";
import { ListField } from "../form/Fields";
import { Options } from "../studies/forms/studyForms";
import { StudyEditor } from "../studies/StudyEditor";
import { Tabs } from "../ui/Choice";
import { LogFields } from "./LogFields";

const { workload, cluster } = STARTERS.training;

const SOURCES = {
  collectives: {
    starter: { kind: "calibrate_collectives", name: "my-cluster" },
    form: {
      model: "CalibrateCollectives",
      question: "Does it reproduce what nccl-tests measured on your cluster? Paste the output as it was printed.",
      action: "Fit",
      scenarios: [],
      Settings: () => (
        <>
          <LogFields />
          <Options primary={[]} omit={["logs"]}>
            The accelerator and the GPU count follow the logs. No log shows the NICs, so state them on the left.
          </Options>
        </>
      ),
    },
  },
  training: {
    starter: { kind: "calibrate_training", name: "my-cluster", scenario: { workload, cluster }, runs: [{}] },
    form: {
      model: "CalibrateTraining",
      question: "Does it reproduce the step times and memory peaks of a few short runs?",
      action: "Fit",
      scenarios: ["scenario"],
      Settings: () => (
        <>
          <ListField path="runs" noun="a run" omit={["scenario"]} />
          <Options primary={[]} omit={["runs"]}>
            {
              "Each run is the scenario on the left with its own edits, such as {cluster.gpus: 64}. With two or more, each is also forecast from a fit that left it out."
            }
          </Options>
        </>
      ),
    },
  },
};

export default function CalibratePage() {
  const source = useParams().source === "training" ? "training" : "collectives";
  return (
    <StudyEditor
      {...SOURCES[source]}
      tabs={
        <Tabs
          label="Kinds of measurement"
          options={[
            ["collectives", "From nccl-tests logs"],
            ["training", "From training runs"],
          ]}
          value={source}
          href={(option) => `/calibrate/${option}`}
        />
      }
    />
  );
}
