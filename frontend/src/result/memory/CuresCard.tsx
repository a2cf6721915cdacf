import { Wrench } from "lucide-react";
import { bytes, seconds } from "../../lib/format";
import { Badge, Delta } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Card } from "../../ui/Card";
import { VerdictBadge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import type { Subject } from "../subject";

export function CuresCard({ result, apply }: Subject) {
  const cures = result.training?.cures ?? [];
  if (cures.length === 0) return null;
  const estimates = cures.some((cure) => cure.estimated) ? "; apply an estimated one for its exact figures" : "";
  return (
    <Card title="Cures" note={`The cheapest that fits comes first${estimates}`} flush>
      <Table
        label="Cures"
        rows={cures}
        limit={6}
        columns={[
          {
            title: "Change",
            value: (cure) => cure.label,
            cell: (cure) => (
              <>
                {cure.label} {cure.estimated && <Badge>Estimated</Badge>}
              </>
            ),
          },
          { title: "Frees", value: (cure) => cure.freed_bytes, format: bytes },
          { title: "Peak", value: (cure) => cure.device_bytes, format: bytes },
          { title: "Verdict", value: (cure) => cure.verdict, cell: (cure) => <VerdictBadge verdict={cure.verdict} /> },
          { title: "Step time", value: (cure) => cure.step_time_s, format: seconds },
          {
            title: "Time lost",
            value: (cure) => cure.slowdown,
            numeric: true,
            cell: (cure) => <Delta value={cure.slowdown} />,
          },
          {
            title: "Apply",
            untitled: true,
            numeric: true,
            cell: (cure) => (
              <Button compact icon={Wrench} label={`Apply: ${cure.label}`} onClick={() => apply(cure.set)}>
                Apply
              </Button>
            ),
          },
        ]}
      />
    </Card>
  );
}
