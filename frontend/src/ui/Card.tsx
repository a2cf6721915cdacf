import type { ReactNode } from "react";

interface Props {
  title?: string;
  note?: ReactNode;
  actions?: ReactNode;
  /** No padding, for a table that runs to the edges. */
  flush?: boolean;
  children: ReactNode;
}

export function Card({ title, note, actions, flush, children }: Props) {
  return (
    <section className="card" aria-label={title}>
      {title && (
        <header>
          <h2>{title}</h2>
          <span className="muted small grow">{note}</span>
          {actions}
        </header>
      )}
      <div className={flush ? "card-body flush" : "card-body stack"}>{children}</div>
    </section>
  );
}
