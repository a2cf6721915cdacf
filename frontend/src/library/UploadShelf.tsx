import { useMutation } from "@tanstack/react-query";
import { Download, Play } from "lucide-react";
import { useState } from "react";
import { API, errorOf } from "../api/client";
import type { ErrorInfo, Role, Upload } from "../api/types";
import { removeUpload, uploadFile, useUpload, useUploads } from "../api/uploads";
import { attachEdits } from "../builder/attach";
import { STARTERS } from "../builder/starters";
import { withEdits } from "../lib/document";
import { bytes, count } from "../lib/format";
import { useParam } from "../lib/hooks";
import { builderLink, studyLink } from "../lib/links";
import { words } from "../lib/vocabulary";
import { DownloadButton, LinkButton } from "../ui/Button";
import { Select } from "../ui/Choice";
import { Code } from "../ui/Code";
import { Dialog } from "../ui/Dialog";
import { DropZone } from "../ui/DropZone";
import { Loaded } from "../ui/States";
import { DeleteButton } from "./Actions";
import { SearchBox, Shelf, useSearch } from "./Shelf";
import { UploadRefusal } from "./UploadRefusal";
import { UploadSummary } from "./UploadSummary";

const ROLES: Role[] = ["workload", "cluster", "model", "groups", "system", "calibration", "log"];

function startLink(upload: Upload): string {
  const edits = attachEdits(STARTERS.training, upload);
  return edits
    ? builderLink(withEdits(STARTERS.training, edits))
    : studyLink({ kind: "calibrate_collectives", logs: [{ upload: upload.id }] });
}

function UploadDialog({ id, onClose }: { id: string; onClose: () => void }) {
  return (
    <Dialog title="What was understood" wide onClose={onClose}>
      <Loaded query={useUpload(id)}>{(upload) => <UploadSummary upload={upload} />}</Loaded>
      <Code label="reference">{`upload: ${id}`}</Code>
    </Dialog>
  );
}

export function UploadShelf() {
  const q = useSearch();
  const [wanted, setRole] = useParam("role");
  const [opened, open] = useParam("upload");
  const role = ROLES.find((name) => name === wanted);
  const [refusals, setRefusals] = useState<{ file: File; error: ErrorInfo }[]>([]);
  const take = useMutation({
    mutationFn: async (files: File[]) => {
      setRefusals([]);
      for (const file of files) {
        await uploadFile(file).then(
          ({ id }) => files.length === 1 && open(id),
          (error: Error) => setRefusals((others) => [...others, { file, error: errorOf(error) }]),
        );
      }
    },
  });
  return (
    <>
      <DropZone title={take.isPending ? "Reading" : "Drop files, or choose them"} onFiles={take.mutate}>
        Each is checked on arrival, and told by its content.
      </DropZone>
      {refusals.map((refusal, index) => (
        <UploadRefusal key={index} {...refusal} />
      ))}
      <div className="row">
        <SearchBox noun="uploads" />
        <Select
          label="Role"
          value={wanted}
          onChange={setRole}
          options={[["", "Any role"], ...ROLES.map((name) => [name, words(name)] as const)]}
        />
      </div>
      <Shelf
        noun="uploads"
        query={useUploads({ q: q || undefined, role })}
        rowKey={(upload) => upload.id}
        filtered={Boolean(q || role)}
        hint="Files that scenarios name are kept here, once each."
        columns={[
          {
            title: "Name",
            value: (upload) => upload.name,
            cell: (upload) => (
              <button type="button" className="link clip" onClick={() => open(upload.id)}>
                {upload.name}
              </button>
            ),
          },
          { title: "Role", value: (upload) => words(upload.role) },
          { title: "Format", value: (upload) => upload.format },
          { title: "Findings", value: (upload) => upload.findings.length || null, format: count },
          { title: "Size", value: (upload) => upload.size_bytes, format: bytes },
        ]}
        actions={(upload) => (
          <>
            <LinkButton compact variant="quiet" icon={Play} label="Start from this file" href={startLink(upload)} />
            <DownloadButton
              compact
              variant="quiet"
              icon={Download}
              label="Download"
              href={`${API}/uploads/${upload.id}/download`}
            />
            <DeleteButton compact name={upload.name} remove={() => removeUpload(upload.id)} />
          </>
        )}
      />
      {opened && <UploadDialog id={opened} onClose={() => open("")} />}
    </>
  );
}
