import { Pin, PinOff, Play, Undo2 } from "lucide-react";
import { useMemo, useState } from "react";
import { errorOf } from "../api/client";
import { usePreview, useSubmit } from "../api/jobs";
import { useReadOnly } from "../api/session";
import type { Result } from "../api/types";
import { Editor, Form } from "../form/Editor";
import { fieldName } from "../form/labels";
import { useDraft } from "../form/useDraft";
import { requestCommands } from "../lib/commands";
import { type Doc, differingPaths, type Edits, valueAt, withEdits } from "../lib/document";
import { fieldValue } from "../lib/format";
import { useDebounced, useParam } from "../lib/hooks";
import { decodeDoc, encodeDoc } from "../lib/links";
import { ResultView } from "../result/ResultView";
import { Page } from "../shell/Page";
import { StudyMenu } from "../studies/StudyMenu";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { ErrorNotice } from "../ui/Notice";
import { Loading, Spinner } from "../ui/States";
import { ScenarioDrop } from "./ScenarioDrop";
import { ScenarioForm } from "./ScenarioForm";
import { STARTERS } from "./starters";
import "./builder.css";

/** Long enough to pass over the keystrokes of one number, and short enough to feel immediate. */
const PREVIEW_DELAY_MS = 90;
const MOST_CHANGES_SHOWN = 6;

/** By dotted path. Degrees of 1 go without saying in a result's assumptions. */
function assumedIn({ assumptions, training }: Result): Doc {
  const degrees = ["tp", "pp", "vpp", "cp", "ep"].map((degree) => [`workload.parallel.${degree}`, training && 1]);
  return Object.fromEntries([...degrees, ...assumptions.map(({ field, value }) => [field, value])]);
}

export default function BuilderPage() {
  const [draft, update] = useDraft(STARTERS.training);
  const [pinnedLink, pin] = useParam("baseline");
  const pinned = useMemo(() => decodeDoc(pinnedLink), [pinnedLink]);
  const asked = useDebounced(draft, PREVIEW_DELAY_MS);
  const preview = usePreview(asked);
  const baseline = usePreview(pinned).data;
  const submit = useSubmit();
  const readOnly = useReadOnly();

  // The last good forecast stays, dimmed, while the draft passes through states that are not valid.
  const [shown, setShown] = useState<{ result: Result; scenario: Doc }>();
  if (preview.data && !preview.isPlaceholderData && preview.data !== shown?.result)
    setShown({ result: preview.data, scenario: asked });
  const error = preview.error ? errorOf(preview.error) : undefined;
  const refusal = error?.unreachable ? undefined : error;

  const apply = (edits: Edits) => {
    if (!pinned) pin(encodeDoc(draft));
    update((document) => withEdits(document, edits));
  };

  return (
    <Page
      title={typeof draft.name === "string" ? draft.name : "New forecast"}
      subtitle="The forecast follows every edit. Save it to keep it, and to see its timeline and memory curve."
      commands={requestCommands(draft)}
      actions={
        <>
          <StudyMenu scenario={draft} baseline={pinned} />
          <Button
            variant="primary"
            icon={Play}
            disabled={readOnly || submit.isPending || Boolean(refusal)}
            onClick={() => submit.mutate(draft)}
          >
            Run and save
          </Button>
        </>
      }
    >
      <div className="split">
        <Form
          model="Scenario"
          document={draft}
          update={update}
          error={refusal}
          assumed={shown && assumedIn(shown.result)}
        >
          <Editor
            title="Scenario"
            document={draft}
            update={update}
            error={refusal}
            above={<ScenarioDrop update={update} />}
          >
            <ScenarioForm />
          </Editor>
        </Form>
        <section className="stack" aria-label="Forecast" aria-busy={preview.isFetching || asked !== draft}>
          <div className="row baseline">
            {pinned ? (
              <Changes before={pinned} after={draft} />
            ) : (
              <span className="muted grow">Pin this forecast to see what each edit changes.</span>
            )}
            <span className="busy muted">
              <Spinner />
            </span>
            {pinned && (
              <Button
                compact
                variant="quiet"
                icon={Undo2}
                label="Go back to the baseline"
                onClick={() => update(pinned)}
              />
            )}
            {pinned && (
              <Button compact variant="quiet" icon={PinOff} label="Unpin the baseline" onClick={() => pin("")} />
            )}
            <Button compact icon={Pin} disabled={Boolean(error)} onClick={() => pin(encodeDoc(draft))}>
              Pin as baseline
            </Button>
          </div>
          {refusal && <ErrorNotice error={refusal} />}
          {shown ? (
            <div className={error ? "stale" : undefined} inert={Boolean(error)}>
              <ResultView {...shown} baseline={pinned && baseline} apply={apply} />
            </div>
          ) : (
            !error && <Loading>Forecasting</Loading>
          )}
        </section>
      </div>
    </Page>
  );
}

function Changes({ before, after }: { before: Doc; after: Doc }) {
  const paths = differingPaths([before, after]);
  const shown = (document: Doc, path: string) => fieldValue(path, valueAt(document, path) ?? "default");
  return (
    <div className="row grow">
      <span className="muted">
        {paths.length > 0 ? "Against the baseline:" : "This is the baseline. Now change something."}
      </span>
      {paths.slice(0, MOST_CHANGES_SHOWN).map((path) => (
        <Badge key={path} tone="accent">
          <span className="clip">
            {fieldName(path)}: {shown(before, path)} to {shown(after, path)}
          </span>
        </Badge>
      ))}
      {paths.length > MOST_CHANGES_SHOWN && <Badge>{paths.length - MOST_CHANGES_SHOWN} more</Badge>}
    </div>
  );
}
