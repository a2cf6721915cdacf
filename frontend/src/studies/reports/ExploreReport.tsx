import type { Schemas } from "../../api/types";
import { Plot } from "../../charts/Plot";
import { bytes, gbps, plural, seconds } from "../../lib/format";
import { useParam } from "../../lib/hooks";
import { seriesColour, words } from "../../lib/vocabulary";
import { Card } from "../../ui/Card";
import { Segmented } from "../../ui/Choice";
import { Table } from "../../ui/Table";

type Row = Schemas["ExploreRow"];

const inGbps = (bytesPerSecond: number) => (bytesPerSecond * 8) / 1e9;

export function ExploreReport({ report }: { report: Schemas["ExploreReport"] }) {
  const [wanted, choose] = useParam("algorithm");
  const listed = report.series.find(({ algorithm }) => algorithm === wanted) ?? report.series[0];
  const x = { title: "Buffer size", format: bytes, log: 2 as const };
  const lines = (y: (row: Row) => number) =>
    report.series.map(({ algorithm, rows }, index) => ({
      kind: "line" as const,
      label: words(algorithm),
      colour: seriesColour(index),
      points: rows.map((row) => ({ x: row.size_bytes, y: y(row) })),
    }));
  return (
    <>
      <Card>
        <p className="lead">
          {words(report.op)} over {plural(report.ranks, "rank")} on {plural(report.nodes, "node")} of{" "}
          {report.accelerator}, with {words(report.library)}.
        </p>
      </Card>
      <div className="columns">
        <Card title="Bandwidth over size">
          <Plot
            x={x}
            y={{ title: "Bus bandwidth", format: gbps, min: 0 }}
            series={lines((row) => inGbps(row.busbw_bytes_per_s))}
          />
        </Card>
        <Card title="Time over size">
          <Plot x={x} y={{ title: "Time", format: seconds, log: 10 }} series={lines((row) => row.time_s)} />
        </Card>
      </div>
      {listed && (
        <Card
          title="Every size"
          note="Rates are in bits; divide by 8 for what nccl-tests prints"
          actions={
            report.series.length > 1 && (
              <Segmented
                label="Algorithm"
                value={listed.algorithm}
                onChange={choose}
                options={report.series.map(({ algorithm }) => [algorithm, words(algorithm)])}
              />
            )
          }
          flush
        >
          <Table
            label="Sizes"
            rows={listed.rows}
            columns={[
              { title: "Size", value: (row) => row.size_bytes, cell: (row) => bytes(row.size_bytes) },
              { title: "Algorithm", value: (row) => row.algorithm },
              { title: "Protocol", value: (row) => row.protocol },
              { title: "Time", value: (row) => row.time_s, format: seconds },
              { title: "Algorithm bandwidth", value: (row) => inGbps(row.algbw_bytes_per_s), format: gbps },
              { title: "Bus bandwidth", value: (row) => inGbps(row.busbw_bytes_per_s), format: gbps },
            ]}
          />
        </Card>
      )}
    </>
  );
}
