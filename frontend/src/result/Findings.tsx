import { Wrench } from "lucide-react";
import type { Finding } from "../api/types";
import type { Edits } from "../lib/document";
import { Button } from "../ui/Button";
import { TONE_ICONS } from "../ui/Notice";

const SEVERITIES = {
  error: { order: 0, Icon: TONE_ICONS.bad, className: "text-bad" },
  warning: { order: 1, Icon: TONE_ICONS.warn, className: "text-warn" },
  info: { order: 2, Icon: TONE_ICONS.neutral, className: "muted" },
};

export function Findings({ findings, apply }: { findings: readonly Finding[]; apply?: (edits: Edits) => void }) {
  const worstFirst = findings.toSorted((a, b) => SEVERITIES[a.severity].order - SEVERITIES[b.severity].order);
  return (
    <ul className="findings">
      {worstFirst.map(({ code, severity, message, fixes }, index) => {
        const { Icon, className } = SEVERITIES[severity];
        return (
          <li key={index} className="finding">
            <Icon className={className} role="img" aria-label={severity} />
            <div className="stack tight grow">
              <p>
                {message} <code className="muted">{code}</code>
              </p>
              {apply && fixes.length > 0 && (
                <div className="row">
                  {fixes.map((fix) => (
                    <Button key={fix.label} compact icon={Wrench} onClick={() => apply(fix.set)}>
                      {fix.label}
                    </Button>
                  ))}
                </div>
              )}
            </div>
          </li>
        );
      })}
    </ul>
  );
}
