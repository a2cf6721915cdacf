import { useParams, useSearchParams } from "wouter";
import { withQuery } from "../lib/commands";
import { words } from "../lib/vocabulary";
import { Page } from "../shell/Page";
import { Tabs } from "../ui/Choice";
import { BatchShelf } from "./BatchShelf";
import { CalibrationShelf } from "./CalibrationShelf";
import { JobShelf } from "./JobShelf";
import { UploadShelf } from "./UploadShelf";

const SHELVES = { jobs: JobShelf, batches: BatchShelf, uploads: UploadShelf, calibrations: CalibrationShelf };
const NAMES = Object.keys(SHELVES) as (keyof typeof SHELVES)[];

export default function LibraryPage() {
  const { shelf } = useParams();
  const [params] = useSearchParams();
  const name = NAMES.find((candidate) => candidate === shelf) ?? "jobs";
  const View = SHELVES[name];
  const { q, status, kind, role } = Object.fromEntries(params);
  return (
    <Page
      title="Library"
      commands={{
        cli: name === "jobs" ? ["jobs", "list", ...(status ? ["--status", status] : []), ...(q ? [q] : [])] : undefined,
        path: withQuery(`/${name}`, { q, status, kind, role }),
      }}
    >
      <Tabs
        label="Shelves"
        options={NAMES.map((option) => [option, words(option)])}
        value={name}
        href={(option) => `/library/${option}`}
      />
      <View />
    </Page>
  );
}
