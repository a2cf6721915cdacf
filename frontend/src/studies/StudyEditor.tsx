import { Play } from "lucide-react";
import type { ComponentType, ReactNode } from "react";
import { errorOf } from "../api/client";
import { useSubmit } from "../api/jobs";
import { modelSchema } from "../api/openapi";
import { useReadOnly } from "../api/session";
import { ClusterFields } from "../builder/ClusterFields";
import { ScenarioDrop } from "../builder/ScenarioDrop";
import { ScenarioForm } from "../builder/ScenarioForm";
import { Editor, Form, type Update } from "../form/Editor";
import { Section } from "../form/Section";
import { Scope, useForm } from "../form/scope";
import { useDraft } from "../form/useDraft";
import { requestCommands } from "../lib/commands";
import { type Doc, isDoc, withEdits } from "../lib/document";
import { useParam } from "../lib/hooks";
import { Page } from "../shell/Page";
import { Button } from "../ui/Button";
import { Card } from "../ui/Card";
import { Segmented } from "../ui/Choice";
import { ErrorNotice } from "../ui/Notice";
import { studyTitle } from "./kinds";

export interface StudyForm {
  /** The name of the study's schema. */
  model: string;
  question: string;
  action: string;
  /** The keys that hold scenarios. A study with none has only a cluster. */
  scenarios: string[];
  /** What empty fields of the scenario stand for, by dotted path. */
  assumed?: Doc;
  Settings: ComponentType;
}

function ScenarioAt({ path }: { path: string }) {
  const { api } = useForm();
  return (
    <Scope path={path} schema={modelSchema("Scenario", api)}>
      <ScenarioForm named={false} />
    </Scope>
  );
}

/** Any study: what it is about on the left, and what it asks on the right. */
export function StudyEditor({ starter, form, tabs }: { starter: Doc; form: StudyForm; tabs: ReactNode }) {
  const [draft, update] = useDraft(starter);
  const [wanted, setSide] = useParam("side");
  const submit = useSubmit({ showsOwnError: true });
  const readOnly = useReadOnly();
  const error = submit.error && submit.variables === draft ? errorOf(submit.error) : undefined;
  const sides = form.scenarios.filter((key, index) => index === 0 || key in draft);
  const side = sides.find((key) => key === wanted) ?? sides[0];
  const updateSide =
    (key: string): Update =>
    (change) =>
      update((study) => withEdits(study, { [key]: change(isDoc(study[key]) ? study[key] : {}) }));

  const above = side && (
    <>
      {sides.length > 1 && (
        <div>
          <Segmented
            label="Side"
            value={side}
            onChange={setSide}
            options={sides.map((key) => [key, key === "baseline" ? "Baseline" : "Changed"])}
          />
        </div>
      )}
      <ScenarioDrop update={updateSide(side)} />
    </>
  );
  return (
    <Page title={studyTitle(String(starter.kind))} subtitle={form.question} commands={requestCommands(draft)}>
      {tabs}
      <Form assumed={form.assumed} model={form.model} document={draft} update={update} error={error}>
        <div className="split">
          <Editor title={side ? "Scenario" : "Cluster"} document={draft} update={update} error={error} above={above}>
            {side ? (
              <ScenarioAt key={side} path={side} />
            ) : (
              <Section title="Hardware">
                <ClusterFields />
              </Section>
            )}
          </Editor>
          <Card title="The question">
            <form.Settings />
            {error && <ErrorNotice error={error} />}
            <div className="row">
              <Button
                variant="primary"
                icon={Play}
                disabled={readOnly || submit.isPending}
                onClick={() => submit.mutate(draft)}
              >
                {form.action}
              </Button>
            </div>
          </Card>
        </div>
      </Form>
    </Page>
  );
}
