import { Check, Copy } from "lucide-react";
import { useState } from "react";
import { copyText } from "../lib/browser";
import { Button } from "./Button";

/** Text to paste elsewhere. */
export function Code({ label, children }: { label: string; children: string }) {
  const [copied, setCopied] = useState<string>();
  const done = copied === children;
  return (
    <div className="code">
      <pre tabIndex={0}>{children}</pre>
      <Button
        compact
        variant="quiet"
        icon={done ? Check : Copy}
        label={done ? "Copied" : `Copy ${label}`}
        onClick={() => copyText(children).then(() => setCopied(children))}
      />
    </div>
  );
}
