import { createContext, type ReactNode, use } from "react";
import { branches, type OpenApi, type Schema } from "../api/openapi";
import type { ErrorInfo } from "../api/types";
import { type Doc, type Edits, isDoc, valueAt } from "../lib/document";

/** The part of a document that the fields below edit. Every path is relative to it. */
export interface FormScope {
  api: OpenApi;
  schema: Schema;
  document: Doc;
  edit: (edits: Edits) => void;
  error?: ErrorInfo;
  /** What the engine took for the fields that are left empty. */
  assumed?: Doc;
}

export const FormContext = createContext<FormScope | undefined>(undefined);

export function useForm(): FormScope {
  const scope = use(FormContext);
  if (!scope) throw new Error("A field needs a form around it");
  return scope;
}

/** Among a union's mappings, the one that a value is: by its `kind`, else by the keys that it has. */
export function mappingFor(schema: Schema | undefined, value: unknown, api: OpenApi): Schema | undefined {
  const mappings = branches(schema, api).filter(({ properties }) => properties);
  const given = isDoc(value) ? value : {};
  const ofKind = mappings.filter(({ properties }) => properties?.kind?.const === given.kind);
  const known = ({ properties = {} }: Schema) => Object.keys(given).filter((key) => key in properties).length;
  return (ofKind.length > 0 ? ofKind : mappings).toSorted((a, b) => known(b) - known(a))[0];
}

export function schemaAt({ api, schema, document }: FormScope, path: string): Schema | undefined {
  let [node, value]: [Schema | undefined, unknown] = [schema, document];
  for (const key of path.split(".").filter(Boolean)) {
    node = /^\d+$/.test(key)
      ? branches(node, api).find(({ items }) => items)?.items
      : mappingFor(node, value, api)?.properties?.[key];
    value = valueAt(value, key);
  }
  return node;
}

export const isWithin = (field: string | null | undefined, path: string) =>
  field === path || Boolean(field?.startsWith(`${path}.`));

/** Narrows the form to the mapping at `path`, so that the scenario's fields can sit inside a study. */
export function Scope({ path, schema, children }: { path: string; schema: Schema; children: ReactNode }) {
  const outer = useForm();
  const inner = valueAt(outer.document, path);
  const { error } = outer;
  const scope: FormScope = {
    api: outer.api,
    assumed: outer.assumed,
    schema,
    document: isDoc(inner) ? inner : {},
    edit: (edits) =>
      outer.edit(Object.fromEntries(Object.entries(edits).map(([key, value]) => [`${path}.${key}`, value]))),
    // A refusal that arises while the scenario is checked names its field without the study's prefix.
    error: error && {
      code: error.code,
      message: error.message,
      field: isWithin(error.field, path) ? error.field?.slice(path.length + 1) : error.field,
    },
  };
  return <FormContext value={scope}>{children}</FormContext>;
}
