import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { errorOf } from "../../api/client";
import { preview } from "../../api/jobs";
import type { Schemas } from "../../api/types";
import { Plot } from "../../charts/Plot";
import { type Doc, withEdits } from "../../lib/document";
import { bytes, gbps } from "../../lib/format";
import { seriesColour } from "../../lib/vocabulary";
import { Card } from "../../ui/Card";
import { Loaded } from "../../ui/States";
import type { Subject } from "../subject";

/** 4 KiB to 16 GiB, a factor of four apart. */
const SIZES = Array.from({ length: 12 }, (_, step) => 4096 * 4 ** step);

/** One after another, so that the curve never crowds out another user's preview. */
async function overSizes(scenario: Doc, signal: AbortSignal) {
  const points = [];
  for (const size of SIZES) {
    const result = await preview(withEdits(scenario, { "workload.bytes": size }), signal).catch((error: Error) => {
      if (errorOf(error).status !== 422) throw error;
    });
    points.push({ x: size, y: result?.collective?.bus_gbps ?? null });
  }
  return points;
}

export function BandwidthCard({ scenario, collective }: Subject & { collective: Schemas["CollectiveReport"] }) {
  const sizeless = withEdits(scenario, {
    name: null,
    "workload.bytes": null,
    "workload.tensor": null,
    "workload.scatter_dim": null,
  });
  const curve = useQuery({
    queryKey: ["bandwidth", sizeless],
    queryFn: ({ signal }) => overSizes(sizeless, signal),
    placeholderData: keepPreviousData,
  });
  return (
    <Card title="Bandwidth over size" note="The same operation on the same ranks">
      <Loaded query={curve}>
        {(points) => (
          <Plot
            x={{ title: "Buffer size", format: bytes, log: 2 }}
            y={{ title: "Bus bandwidth", format: gbps, min: 0 }}
            series={[{ kind: "line", label: "Bus bandwidth", colour: seriesColour(0), points }]}
            rules={collective.size_bytes > 0 ? [{ x: collective.size_bytes, label: bytes(collective.size_bytes) }] : []}
          />
        )}
      </Loaded>
    </Card>
  );
}
