import { Download } from "lucide-react";
import { Redirect, useParams } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { batchActions, useBatch } from "../api/batches";
import { API } from "../api/client";
import type { Batch } from "../api/types";
import { ago, plural } from "../lib/format";
import { jobLink } from "../lib/links";
import { Actions } from "../library/Actions";
import { jobName } from "../library/jobColumns";
import { Page } from "../shell/Page";
import { Menu } from "../ui/Menu";
import { Loaded } from "../ui/States";
import { StatusBadge } from "../ui/Status";
import { BatchBody } from "./BatchBody";

export default function BatchPage() {
  const { id = "" } = useParams();
  // A study's members are shown on the study's own page.
  return (
    <Loaded query={useBatch(id)}>
      {(batch) => (batch.kind === "batch" ? <BatchView batch={batch} /> : <Redirect to={jobLink(id)} replace />)}
    </Loaded>
  );
}

function BatchView({ batch }: { batch: Batch }) {
  const exported = `/batches/${batch.id}/export`;
  return (
    <Page
      title={jobName(batch)}
      commands={{ cli: ["jobs", "export", batch.id], path: `${exported}?format=csv` }}
      subtitle={
        <>
          <StatusBadge status={batch.status} />
          {plural(batch.progress.total, "scenario")} · {ago(batch.created_at)}
        </>
      }
      actions={
        <>
          <Menu label="Export" icon={Download}>
            <a href={`${API}${exported}?format=csv`} download>
              Table as CSV
            </a>
            <a href={`${API}${exported}?format=jsonl`} download>
              Results as JSON lines
            </a>
          </Menu>
          <Actions subject={batch} actions={batchActions} onRemoved={() => navigate("/library/batches")} />
        </>
      }
    >
      <BatchBody id={batch.id} progress={batch.progress} />
    </Page>
  );
}
