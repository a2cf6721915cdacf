import { type ComponentProps, useState } from "react";
import { same } from "../lib/document";
import { readValue, type ValueKind, writeValue } from "./values";

interface Props extends Omit<ComponentProps<"input">, "value" | "onChange"> {
  kind: ValueKind;
  value: unknown;
  onValue: (value: unknown) => void;
}

/** Shows what was typed for as long as that still means the document's value, so "1." is not rewritten to "1". */
export function ValueInput({ kind, value, onValue, ...rest }: Props) {
  const [typed, setTyped] = useState("");
  return (
    <input
      {...rest}
      autoComplete="off"
      spellCheck={false}
      value={same(readValue(typed, kind), value) ? typed : writeValue(value, kind)}
      onChange={({ target }) => {
        setTyped(target.value);
        onValue(readValue(target.value, kind));
      }}
    />
  );
}
