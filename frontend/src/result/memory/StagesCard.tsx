import { Fragment } from "react";
import type { Schemas } from "../../api/types";
import { Bar } from "../../charts/Bar";
import { Legend } from "../../charts/Legend";
import { bytes } from "../../lib/format";
import { memorySegments } from "../../lib/vocabulary";
import { Card } from "../../ui/Card";

export function StagesCard({
  memory: { stages, capacity_bytes, device_bytes, worst_stage, verdict },
}: {
  memory: Schemas["Memory"];
}) {
  // Against a partial figure, the capacity would suggest headroom that nobody knows to be there.
  const capacity = verdict === "unknown" ? null : capacity_bytes;
  const scale = Math.max(device_bytes, capacity ?? 0) * 1.01;
  const rows = stages.map((stage) => ({ ...stage, segments: memorySegments(stage.by_category_bytes) }));
  return (
    <Card title="Peak memory by stage" note={capacity != null && `The line marks the capacity, ${bytes(capacity)}`}>
      <div className="bar-rows" tabIndex={rows.length > 8 ? 0 : undefined}>
        {rows.map(({ name, segments, device_bytes: peak }, index) => (
          <Fragment key={index}>
            <span className={index === worst_stage ? "clip" : "clip muted"}>{name}</span>
            <Bar segments={segments} format={bytes} scale={scale} limit={capacity} tall={rows.length <= 8} track />
            <span className={capacity != null && peak > capacity ? "number text-bad" : "number"}>{bytes(peak)}</span>
          </Fragment>
        ))}
      </div>
      <Legend terms={rows.flatMap(({ segments }) => segments)} />
    </Card>
  );
}
