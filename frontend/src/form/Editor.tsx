import type { ReactNode } from "react";
import { modelSchema, useOpenApi } from "../api/openapi";
import { type Doc, withEdits } from "../lib/document";
import { useParam } from "../lib/hooks";
import { Segmented } from "../ui/Choice";
import { Loaded } from "../ui/States";
import { FormContext, type FormScope } from "./scope";
import { YamlEditor } from "./YamlEditor";
import "./form.css";

export type Update = (change: (document: Doc) => Doc) => void;

interface FormProps extends Pick<FormScope, "document" | "error" | "assumed"> {
  /** The name of the document's schema. */
  model: string;
  update: Update;
  children: ReactNode;
}

export function Form({ model, update, children, ...state }: FormProps) {
  const edit: FormScope["edit"] = (edits) => update((document) => withEdits(document, edits));
  return (
    <Loaded query={useOpenApi()}>
      {(api) => <FormContext value={{ api, schema: modelSchema(model, api), edit, ...state }}>{children}</FormContext>}
    </Loaded>
  );
}

interface EditorProps extends Pick<FormScope, "document" | "error"> {
  title: string;
  update: Update;
  /** Shown in both views. */
  above?: ReactNode;
  children: ReactNode;
}

/** A form and its YAML: two views of one document. */
export function Editor({ title, document, error, update, above, children }: EditorProps) {
  const [view, setView] = useParam("view", "form");
  return (
    <section className="card editor" aria-label={title}>
      <header>
        <h2 className="grow">{title}</h2>
        <Segmented
          label="View"
          options={[
            ["form", "Form"],
            ["yaml", "YAML"],
          ]}
          value={view}
          onChange={setView}
        />
      </header>
      <div className="card-body stack">
        {above}
        {view === "yaml" && <YamlEditor document={document} error={error} onChange={(next) => update(() => next)} />}
      </div>
      {view !== "yaml" && children}
    </section>
  );
}
