import type { Result, Schemas } from "../../api/types";
import { Bar } from "../../charts/Bar";
import { Legend } from "../../charts/Legend";
import { bytes, count, plural } from "../../lib/format";
import { memoryCategory, words } from "../../lib/vocabulary";
import { Card } from "../../ui/Card";
import { Facts } from "../../ui/Stats";

export function TensorCard({ tensor, transfer }: { tensor: Schemas["TensorReport"]; transfer: Result["transfer"] }) {
  const segments = [
    { ...memoryCategory("input"), label: "Elements", value: tensor.logical_bytes },
    { ...memoryCategory("runtime"), label: "Padding to pages", value: tensor.buffer_bytes - tensor.logical_bytes },
    {
      ...memoryCategory("allocator_slack"),
      label: "Reserved in banks or shards",
      value: tensor.footprint_bytes - tensor.buffer_bytes,
    },
  ].filter(({ value }) => value > 0);
  return (
    <Card title={transfer ? "Pages and commands" : "Pages"} note="How the tensor lies in one device">
      <div className="stack tight">
        <Bar segments={segments} format={bytes} tall />
        <Legend
          terms={segments.map((segment) => ({ ...segment, label: `${segment.label}, ${bytes(segment.value)}` }))}
        />
      </div>
      <Facts
        items={[
          ["Layout", words(tensor.layout)],
          ["Pages", `${count(tensor.pages)} of ${bytes(tensor.page_bytes)}`],
          ["Shards", tensor.shards != null && count(tensor.shards)],
          ["Footprint", bytes(tensor.footprint_bytes)],
          ["Commands", transfer && (transfer.feasible ? count(transfer.commands) : "None: the transfer cannot run")],
          [
            "Each page is sent in",
            transfer && transfer.pieces_per_page > 1 && plural(transfer.pieces_per_page, "piece"),
          ],
        ]}
      />
    </Card>
  );
}
