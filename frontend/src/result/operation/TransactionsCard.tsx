import type { Schemas } from "../../api/types";
import { count, plural, seconds } from "../../lib/format";
import { Card } from "../../ui/Card";
import { Table } from "../../ui/Table";

export function TransactionsCard({ report }: { report: Schemas["TransactionReport"] }) {
  const rows = [
    {
      way: "In contiguous runs",
      reads: report.contiguous_reads,
      writes: report.contiguous_writes,
      time_s: report.contiguous_time_s,
    },
    { way: "Page by page", reads: report.paged_reads, writes: report.paged_writes, time_s: report.paged_time_s },
  ];
  const work = `${plural(report.workers, "worker")}, slices of ${plural(report.worker_slice_pages, "page")}, chunks of ${report.chunk_pages}`;
  return (
    <Card title="On-chip transactions" note={work} flush>
      <p className="inset">{report.verdict}</p>
      <Table
        label="Transactions"
        rows={rows}
        columns={[
          { title: "Pages move", value: (row) => row.way },
          { title: "Reads", value: (row) => row.reads, format: count },
          { title: "Writes", value: (row) => row.writes, format: count },
          { title: "Time", value: (row) => row.time_s, format: seconds },
        ]}
      />
    </Card>
  );
}
