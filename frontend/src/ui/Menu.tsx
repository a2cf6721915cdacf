import { ChevronDown, type LucideIcon } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { Button } from "./Button";

/** A button that discloses links and buttons. Escape or any click closes it. */
export function Menu({ label, icon, children }: { label: string; icon: LucideIcon; children: ReactNode }) {
  const [open, setOpen] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    if (!open) return;
    const listening = new AbortController();
    const onClick = ({ target }: MouseEvent) => button.current?.contains(target as Node) || setOpen(false);
    const onKey = ({ key }: KeyboardEvent) => {
      if (key !== "Escape") return;
      setOpen(false);
      button.current?.focus();
    };
    document.addEventListener("click", onClick, listening);
    document.addEventListener("keydown", onKey, listening);
    return () => listening.abort();
  }, [open]);
  return (
    <div className="menu">
      <Button ref={button} icon={icon} aria-expanded={open} onClick={() => setOpen(!open)}>
        {label}
        <ChevronDown aria-hidden />
      </Button>
      {open && <div className="menu-items">{children}</div>}
    </div>
  );
}
