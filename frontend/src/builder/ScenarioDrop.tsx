import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { errorOf } from "../api/client";
import { SHOWS_OWN_ERROR } from "../api/queryClient";
import type { ErrorInfo, Upload } from "../api/types";
import { uploadFile } from "../api/uploads";
import type { Update } from "../form/Editor";
import { type Doc, isDoc, withEdits } from "../lib/document";
import { fromYaml } from "../lib/yaml";
import { UploadRefusal } from "../library/UploadRefusal";
import { DropZone } from "../ui/DropZone";
import { Spinner } from "../ui/States";
import { attachEdits } from "./attach";

const LARGEST_SCENARIO_BYTES = 2 ** 18;
/** Files that fill a whole part go in before those that sit inside one. */
const ORDER = ["workload", "cluster", "model", "groups", "system", "calibration"];

async function asScenario(file: File): Promise<Doc | undefined> {
  if (file.size > LARGEST_SCENARIO_BYTES) return undefined;
  const text = await file.text();
  const parsed = text.includes("workload") ? fromYaml(text) : undefined;
  return parsed && "document" in parsed && isDoc(parsed.document.workload) ? parsed.document : undefined;
}

/** Takes any mix of files. A scenario replaces the draft; every other file is uploaded and put where it belongs. */
export function ScenarioDrop({ update }: { update: Update }) {
  const [refusals, setRefusals] = useState<{ file: File; error: ErrorInfo }[]>([]);
  const refuse = (file: File, error: ErrorInfo) => setRefusals((others) => [...others, { file, error }]);

  const take = useMutation({
    meta: SHOWS_OWN_ERROR,
    mutationFn: async (files: File[]) => {
      setRefusals([]);
      const uploads: Upload[] = [];
      for (const file of files) {
        const scenario = await asScenario(file);
        const upload = scenario
          ? update(() => scenario)
          : await uploadFile(file).catch((error: Error) => refuse(file, errorOf(error)));
        if (upload && ORDER.includes(upload.role)) uploads.push(upload);
        else if (upload)
          refuse(file, {
            code: "not-a-scenario-file",
            file: file.name,
            message: "This is a benchmark log. Use it on the Calibrate page.",
          });
      }
      uploads.sort((a, b) => ORDER.indexOf(a.role) - ORDER.indexOf(b.role));
      update((draft) =>
        uploads.reduce((scenario, upload) => withEdits(scenario, attachEdits(scenario, upload) ?? {}), draft),
      );
    },
  });

  return (
    <>
      <DropZone title="Drop files, or choose them" onFiles={take.mutate}>
        config.json, launch script, SimAI, trace, scenario
      </DropZone>
      {take.isPending && (
        <p className="row muted" role="status">
          <Spinner /> Reading {take.variables.map(({ name }) => name).join(", ")}
        </p>
      )}
      {refusals.map((refusal, index) => (
        <UploadRefusal key={index} {...refusal} />
      ))}
    </>
  );
}
