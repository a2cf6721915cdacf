import { type ReactNode, useId } from "react";

export interface ControlProps {
  id: string;
  className: string;
  "aria-invalid": boolean;
  "aria-describedby": string | undefined;
}

interface Props {
  label: string;
  help?: string;
  error?: string;
  wide?: boolean;
  children: (control: ControlProps) => ReactNode;
}

/** A labelled control with its error beside it. */
export function Field({ label, help, error, wide, children }: Props) {
  const id = useId();
  return (
    <div className={wide ? "field wide" : "field"} title={help}>
      <label htmlFor={id}>{label}</label>
      {children({ id, className: "input", "aria-invalid": Boolean(error), "aria-describedby": error && `${id}-error` })}
      {error && (
        <p className="field-error" id={`${id}-error`}>
          {error}
        </p>
      )}
    </div>
  );
}
