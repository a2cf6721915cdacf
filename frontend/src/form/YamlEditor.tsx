import { useId, useState } from "react";
import type { ErrorInfo } from "../api/types";
import { type Doc, same } from "../lib/document";
import { fromYaml, lineOf, toYaml } from "../lib/yaml";

interface Props {
  document: Doc;
  onChange: (document: Doc) => void;
  error?: ErrorInfo;
}

/** The document as text. What is typed stays as typed, comments included, until something else changes the document. */
export function YamlEditor({ document, onChange, error }: Props) {
  const id = useId();
  const [typed, setTyped] = useState<{ text: string; meaning: Doc; fault?: { message: string; line: number } }>();
  const current = typed && same(typed.meaning, document) ? typed : undefined;
  const text = current?.text ?? toYaml(document);
  const fault =
    current?.fault ?? (error && { message: error.message, line: error.field ? lineOf(text, error.field) : undefined });
  const lines = text.split("\n");

  const type = (next: string) => {
    const parsed = fromYaml(next);
    if ("document" in parsed) onChange(parsed.document);
    setTyped(
      "document" in parsed
        ? { text: next, meaning: parsed.document }
        : { text: next, meaning: document, fault: parsed },
    );
  };

  return (
    <div className="stack tight">
      <div className="yaml">
        <pre aria-hidden>
          {lines.map((_, index) => (
            <div key={index} className={index + 1 === fault?.line ? "tone-bad" : undefined}>
              {index + 1}
            </div>
          ))}
        </pre>
        <textarea
          className="input"
          aria-label="YAML"
          aria-invalid={Boolean(fault)}
          aria-describedby={id}
          spellCheck={false}
          rows={Math.max(16, lines.length + 1)}
          value={text}
          onChange={({ target }) => type(target.value)}
        />
      </div>
      <p id={id} className="field-error yaml-fault" role="status">
        {fault && `${fault.line ? `Line ${fault.line}: ` : ""}${fault.message}`}
      </p>
    </div>
  );
}
