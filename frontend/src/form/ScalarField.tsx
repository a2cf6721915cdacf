import { branches, type Schema } from "../api/openapi";
import { lastKey, valueAt } from "../lib/document";
import { fieldValue } from "../lib/format";
import { OptionList } from "../ui/Choice";
import { type ControlProps, Field } from "../ui/Field";
import { fieldLabel, STOPS } from "./labels";
import { isWithin, schemaAt, useForm } from "./scope";
import { ValueInput } from "./ValueInput";
import { type ValueKind, writeValue } from "./values";

function kindOf(forms: Schema[], path: string): ValueKind {
  const all = (...types: string[]) => forms.length > 0 && forms.every(({ type }) => types.includes(type ?? ""));
  if (all("integer", "number")) return lastKey(path).endsWith("bytes") ? "bytes" : "number";
  if (all("array")) return "list";
  return all("string") ? "text" : "any";
}

interface Props {
  path: string;
  label?: string;
  wide?: boolean;
  /** The values to offer, where the schema allows any name. */
  choices?: unknown[];
  /** The id of a list of values to suggest while typing. */
  suggestions?: string;
  placeholder?: string;
}

/** One value of the document, with the control that its schema calls for. An empty one shows what is assumed. */
export function ScalarField({ path, label = fieldLabel(path), wide, choices, suggestions, placeholder }: Props) {
  const form = useForm();
  const schema = schemaAt(form, path);
  const forms = branches(schema, form.api);
  const value = valueAt(form.document, path);
  const fallback = form.assumed?.[path] ?? schema?.default;
  const onValue = (next: unknown) => form.edit({ [path]: next });
  const options = choices ?? (forms[0]?.type === "boolean" ? [true, false] : forms[0]?.enum);
  const kind = kindOf(forms, path);
  const stops = STOPS[path];
  const control = (props: ControlProps) => {
    if (options) return <Menu {...props} options={options} value={value} fallback={fallback} onValue={onValue} />;
    const input = (
      <ValueInput
        {...props}
        list={suggestions}
        kind={kind}
        value={value}
        onValue={onValue}
        placeholder={placeholder ?? (writeValue(fallback, kind) || (kind === "bytes" ? "such as 4 GiB" : ""))}
      />
    );
    return stops ? (
      <div className={kind === "bytes" ? "slid sized" : "slid"}>
        {input}
        <Slider label={label} path={path} stops={stops} value={Number(value ?? fallback)} onValue={onValue} />
      </div>
    ) : (
      input
    );
  };
  return (
    <Field
      label={label}
      wide={wide}
      help={schema?.description}
      error={isWithin(form.error?.field, path) ? form.error?.message : undefined}
    >
      {control}
    </Field>
  );
}

interface MenuProps extends ControlProps {
  options: unknown[];
  value: unknown;
  fallback: unknown;
  onValue: (value: unknown) => void;
}

function Menu({ options, value, fallback, onValue, ...control }: MenuProps) {
  const all = value == null || options.includes(value) ? options : [...options, value];
  const unset = fallback == null ? "default" : `${fieldValue("", fallback)} (default)`;
  return (
    <select
      {...control}
      className={value == null ? "input unset" : "input"}
      value={value == null ? "" : String(value)}
      onChange={({ target }) => onValue(all.find((option) => String(option) === target.value))}
    >
      <OptionList options={[["", unset], ...all.map((option) => [String(option), fieldValue("", option)] as const)]} />
    </select>
  );
}

function Slider({
  label,
  path,
  stops,
  value,
  onValue,
}: {
  label: string;
  path: string;
  stops: number[];
  value: number;
  onValue: (value: unknown) => void;
}) {
  const stop = Math.max(
    0,
    stops.findLastIndex((candidate) => candidate <= value),
  );
  return (
    <input
      type="range"
      aria-label={`${label}, slider`}
      aria-valuetext={fieldValue(path, stops[stop])}
      max={stops.length - 1}
      value={stop}
      onChange={({ target }) => onValue(stops[Number(target.value)])}
    />
  );
}
