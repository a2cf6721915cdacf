import type { Result } from "../api/types";
import { Bar } from "../charts/Bar";
import { Keyed } from "../charts/Legend";
import { bytes, count, gbps, seconds } from "../lib/format";
import { group, words } from "../lib/vocabulary";
import { Card } from "../ui/Card";
import { Table } from "../ui/Table";
import type { Subject } from "./subject";

export function OperationsTab({ result }: Subject) {
  return (
    <>
      {result.groups.length > 0 && <GroupsCard groups={result.groups} />}
      {result.collectives.length > 0 && <CollectivesCard collectives={result.collectives} />}
      {result.layers.length > 0 && <LayersCard layers={result.layers} />}
    </>
  );
}

function GroupsCard({ groups }: Pick<Result, "groups">) {
  const scale = Math.max(...groups.map((row) => row.total_s));
  return (
    <Card title="Traffic by group" note="On one rank over the step" flush>
      <Table
        label="Groups"
        rows={groups}
        columns={[
          { title: "Group", value: (row) => row.name, cell: (row) => <Keyed term={group(row.name)} /> },
          { title: "Ranks", value: (row) => row.ranks, format: count },
          { title: "Size", value: (row) => row.size_bytes, format: bytes },
          { title: "Bus bandwidth", value: (row) => row.bus_gbps, format: gbps },
          { title: "Total", value: (row) => row.total_s, format: seconds },
          { title: "Exposed", value: (row) => row.exposed_s, format: seconds },
          {
            title: "Exposed, then hidden",
            width: "26%",
            cell: ({ name, exposed_s, total_s }) => {
              const { colour } = group(name);
              const hidden = { label: "Hidden", colour: `${colour}45`, value: Math.max(0, total_s - exposed_s) };
              return (
                <Bar
                  segments={[{ label: "Exposed", colour, value: exposed_s }, hidden]}
                  scale={scale}
                  format={seconds}
                />
              );
            },
          },
        ]}
      />
    </Card>
  );
}

function CollectivesCard({ collectives }: Pick<Result, "collectives">) {
  return (
    <Card title="Collectives" note="Each call is timed with the network to itself" flush>
      <Table
        label="Collectives"
        rows={collectives}
        limit={20}
        columns={[
          { title: "Group", value: (row) => row.group, cell: (row) => <Keyed term={group(row.group)} /> },
          { title: "Operation", value: (row) => words(row.op) },
          { title: "Algorithm", value: (row) => row.algorithm },
          { title: "Ranks", value: (row) => row.ranks, format: count },
          { title: "Size", value: (row) => row.size_bytes, format: bytes },
          { title: "Calls", value: (row) => row.count, format: count },
          { title: "Each", value: (row) => row.time_s, format: seconds },
          { title: "Total", value: (row) => row.time_s * row.count, format: seconds },
          { title: "Bus bandwidth", value: (row) => row.bus_gbps, format: gbps },
        ]}
      />
    </Card>
  );
}

function LayersCard({ layers }: Pick<Result, "layers">) {
  return (
    <Card title="Layers" note="On one rank over the step" flush>
      <Table
        label="Layers"
        rows={layers}
        limit={20}
        columns={[
          { title: "Layer", value: (row) => row.name, cell: (row) => <span className="clip">{row.name}</span> },
          { title: "Count", value: (row) => row.count, format: count },
          { title: "Forward compute", value: (row) => row.forward_compute_s, format: seconds },
          { title: "Backward compute", value: (row) => row.backward_compute_s, format: seconds },
          { title: "Forward traffic", value: (row) => row.forward_comm_s, format: seconds },
          { title: "Backward traffic", value: (row) => row.backward_comm_s, format: seconds },
          { title: "Gradient traffic", value: (row) => row.gradient_comm_s, format: seconds },
        ]}
      />
    </Card>
  );
}
