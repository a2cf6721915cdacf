import type { Schemas } from "../../api/types";
import { Plot } from "../../charts/Plot";
import { count, plural, tickTime } from "../../lib/format";
import { seriesColour } from "../../lib/vocabulary";
import { Card } from "../../ui/Card";
import { Facts } from "../../ui/Stats";

/** Equal bins over the samples' range, about as many as the root of their number. */
export function histogram(samples: readonly number[]) {
  const low = samples.reduce((a, b) => Math.min(a, b));
  const high = samples.reduce((a, b) => Math.max(a, b));
  const bins = high > low ? Math.min(40, Math.ceil(Math.sqrt(samples.length) * 1.5)) : 1;
  const width = (high - low) / bins || low / 1000 || 1;
  const counts = new Array<number>(bins).fill(0);
  for (const sample of samples) {
    const bin = Math.min(bins - 1, Math.floor((sample - low) / width));
    counts[bin] = (counts[bin] ?? 0) + 1;
  }
  return { width, counts, middles: counts.map((_, bin) => low + (bin + 0.5) * width) };
}

export function DistributionCard({ distribution }: { distribution: Schemas["Distribution"] }) {
  const { width, counts, middles } = histogram(distribution.samples_s);
  // Steps differ in their fourth digit or later, which the usual three would hide.
  const fine = (value?: number | null) => tickTime(value ?? 0, width);
  const quantiles = [
    ["Median", distribution.p50],
    ["90th percentile", distribution.p90],
    ["99th percentile", distribution.p99],
  ] as const;
  return (
    <Card title="Step-time distribution" note={plural(distribution.trials, "seeded trial")}>
      <Plot
        x={{ title: "Step time", format: fine, categories: middles.map(fine) }}
        y={{ title: "Trials", format: count, min: 0 }}
        series={[{ kind: "bars", label: "Trials", colour: seriesColour(0), points: counts.map((y, x) => ({ x, y })) }]}
      />
      <Facts
        items={[
          ["Mean", fine(distribution.mean_s)],
          ...quantiles.map(([name, { value_s, low_s, high_s }]): [string, string] => [
            name,
            `${fine(value_s)} (${fine(low_s)} to ${fine(high_s)} at 95% confidence)`,
          ]),
        ]}
      />
    </Card>
  );
}
