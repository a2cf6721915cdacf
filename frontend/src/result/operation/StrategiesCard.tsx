import type { Schemas } from "../../api/types";
import { Bar } from "../../charts/Bar";
import { Legend } from "../../charts/Legend";
import type { Edits } from "../../lib/document";
import { bytes, seconds } from "../../lib/format";
import { memoryCategory, part, words } from "../../lib/vocabulary";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Card } from "../../ui/Card";
import { Table } from "../../ui/Table";

type Strategy = Schemas["StrategyReport"];

const footprint = ({ peak_bytes, working_bytes, scratch_bytes }: Strategy) => [
  { ...memoryCategory("input"), value: peak_bytes - working_bytes - scratch_bytes },
  { ...memoryCategory("communication"), label: "Output and intermediates", value: working_bytes },
  { ...memoryCategory("communicators"), label: "Library scratch", value: scratch_bytes },
];

export function StrategiesCard({
  strategies,
  apply,
}: {
  strategies: readonly Strategy[];
  apply: (edits: Edits) => void;
}) {
  if (strategies.length === 0) return null;
  const longest = Math.max(...strategies.map((row) => row.time_s));
  const largest = Math.max(...strategies.map((row) => row.peak_bytes));
  const standing = (row: Strategy) => {
    if (row.chosen) return <Badge tone="accent">Chosen</Badge>;
    if (row.ruled_out) return <Badge tone="warn">Ruled out by {row.ruled_out}</Badge>;
    return (
      <Button compact label={`Use ${words(row.strategy)}`} onClick={() => apply({ "workload.strategy": row.strategy })}>
        Use
      </Button>
    );
  };
  return (
    <Card title="Strategies side by side" actions={<Legend terms={strategies.flatMap(footprint)} />} flush>
      <Table
        label="Strategies"
        rows={strategies}
        columns={[
          {
            title: "Strategy",
            value: (row) => row.strategy,
            cell: (row) => (
              <>
                {words(row.strategy)}
                {row.reason && <div className="muted small">{row.reason}</div>}
              </>
            ),
          },
          { title: "Time", value: (row) => row.time_s, format: seconds },
          {
            title: "Time, drawn",
            untitled: true,
            width: "20%",
            cell: (row) => (
              <Bar segments={[{ ...part("world_comm"), value: row.time_s }]} scale={longest} format={seconds} />
            ),
          },
          { title: "Peak memory", value: (row) => row.peak_bytes, format: bytes },
          {
            title: "Memory, drawn",
            untitled: true,
            width: "20%",
            cell: (row) => <Bar segments={footprint(row)} scale={largest} format={bytes} />,
          },
          { title: "Standing", untitled: true, numeric: true, cell: standing },
        ]}
      />
    </Card>
  );
}
