import { useMemo } from "react";
import type { Member } from "../api/types";
import { HeatGrid } from "../charts/HeatGrid";
import { Plot } from "../charts/Plot";
import { binaryTicks } from "../charts/plotSpec";
import { fieldName } from "../form/labels";
import { bytes, duration, fieldValue, seconds } from "../lib/format";
import { useParam } from "../lib/hooks";
import { jobLink } from "../lib/links";
import { seriesColour, words } from "../lib/vocabulary";
import { Card } from "../ui/Card";
import { Segmented, Select } from "../ui/Choice";
import { axesOf, locator, type SweepAxis } from "./sweepGrid";

const METRICS = {
  time: { title: "Step time", format: seconds, of: (member?: Member) => member?.step_time_s },
  work: {
    title: "GPU time per step",
    format: duration,
    of: (member?: Member) => member?.step_time_s && member.step_time_s * (member.gpus ?? 1),
  },
  memory: { title: "Peak memory", format: bytes, of: (member?: Member) => member?.device_bytes },
};
const MOST_CELLS = 2500;
const MOST_LINES = 16;

const labelsOf = ({ name, values }: SweepAxis) => values.map((value) => fieldValue(name, value));

function remark(member?: Member): string | undefined {
  if (member?.status !== "succeeded") return member && words(member.status);
  return member.verdict === "does_not_fit" || member.verdict === "tight" ? words(member.verdict) : undefined;
}

export function SweepCharts({ members }: { members: Member[] }) {
  const axes = useMemo(() => axesOf(members), [members]);
  const find = useMemo(() => locator(members, axes), [members, axes]);
  const [metricName, setMetric] = useParam("metric", "time");
  const [acrossName, setAcross] = useParam("x");
  const [linesName, setLines] = useParam("lines");
  const [heldText, setHeld] = useParam("held");
  const across =
    axes.find(({ name }) => name === acrossName) ?? axes.toSorted((a, b) => b.values.length - a.values.length)[0];
  if (!across) return null;

  const others = axes.filter((axis) => axis !== across);
  const lines = others.find(({ name }) => name === linesName) ?? others[0];
  const held = Object.fromEntries(axes.map(({ name }, index) => [name, Number(heldText.split(".")[index]) || 0]));
  const metric = Object.entries(METRICS).find(([name]) => name === metricName)?.[1] ?? METRICS.time;
  const at = (line: number, place: number) =>
    find({ ...held, ...(lines && { [lines.name]: line }), [across.name]: place });
  const lineLabels = lines ? labelsOf(lines) : [metric.title];
  const series = lineLabels.slice(0, MOST_LINES).map((label, line) => ({
    kind: "line" as const,
    label: lines ? `${fieldName(lines.name)}: ${label}` : label,
    colour: seriesColour(line),
    points: across.values.map((_, x) => {
      const member = at(line, x);
      return { x, y: metric.of(member) ?? null, href: member && jobLink(member.id) };
    }),
  }));
  const largest = Math.max(0, ...series.flatMap(({ points }) => points.map(({ y }) => y ?? 0)));
  const options = (list: SweepAxis[], prefix: string) =>
    list.map(({ name }) => [name, `${prefix}: ${fieldName(name)}`] as const);

  return (
    <>
      <div className="row">
        <Segmented
          label="Figure"
          value={metricName}
          onChange={setMetric}
          options={Object.entries(METRICS).map(([name, { title }]) => [name, title])}
        />
        {axes.length > 1 && (
          <Select label="Across" value={across.name} onChange={setAcross} options={options(axes, "Across")} />
        )}
        {lines && others.length > 1 && (
          <Select label="Lines" value={lines.name} onChange={setLines} options={options(others, "Lines")} />
        )}
        {others
          .filter((axis) => axis !== lines)
          .map((axis) => (
            <Select
              key={axis.name}
              label={fieldName(axis.name)}
              value={String(held[axis.name])}
              onChange={(index) => setHeld(Object.values({ ...held, [axis.name]: index }).join("."))}
              options={labelsOf(axis).map((label, index) => [String(index), `${fieldName(axis.name)}: ${label}`])}
            />
          ))}
      </div>
      <div className="columns">
        <Card
          title={`${metric.title} by ${fieldName(across.name)}`}
          note={
            lineLabels.length > MOST_LINES
              ? `The first ${MOST_LINES} of ${lineLabels.length}`
              : "Click a point to open its forecast"
          }
        >
          <Plot
            x={{ title: fieldName(across.name), format: String, categories: labelsOf(across) }}
            y={{
              title: metric.title,
              format: metric.format,
              ...(metric === METRICS.memory && binaryTicks(largest)),
            }}
            series={series}
          />
        </Card>
        {lines && lines.values.length * across.values.length <= MOST_CELLS && (
          <Card title="Heat map">
            <HeatGrid
              rows={{ title: fieldName(lines.name), labels: lineLabels }}
              columns={{ title: fieldName(across.name), labels: labelsOf(across) }}
              format={metric.format}
              cell={(row, column) => {
                const member = at(row, column);
                return {
                  value: metric.of(member),
                  note: remark(member),
                  hint: member?.error?.message,
                  href: member && jobLink(member.id),
                };
              }}
            />
          </Card>
        )}
      </div>
    </>
  );
}
