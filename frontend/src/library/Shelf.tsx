import type { ReactNode } from "react";
import type { Paged } from "../api/paging";
import { ago } from "../lib/format";
import { useDebounced, useParam } from "../lib/hooks";
import { Button } from "../ui/Button";
import { Card } from "../ui/Card";
import { Empty, Loaded } from "../ui/States";
import { type Column, Table } from "../ui/Table";

/** The search text, once typing has paused. */
export const useSearch = () => useDebounced(useParam("q")[0], 200);

export function SearchBox({ noun }: { noun: string }) {
  const [text, setText] = useParam("q");
  return (
    <input
      type="search"
      className="input auto"
      aria-label={`Search ${noun}`}
      placeholder={`Search ${noun}`}
      value={text}
      onChange={({ target }) => setText(target.value)}
    />
  );
}

export const createdColumn: Column<{ created_at: string }> = {
  title: "Created",
  numeric: true,
  value: (row) => row.created_at,
  cell: ({ created_at }) => (
    <time className="muted" dateTime={created_at} title={new Date(created_at).toLocaleString()}>
      {ago(created_at)}
    </time>
  ),
};

interface Props<Row> {
  noun: string;
  query: Paged<Row>;
  columns: (Column<Row> | false)[];
  actions: (row: Row) => ReactNode;
  rowKey: (row: Row) => string;
  filtered: boolean;
  /** How to get the first one. */
  hint: string;
}

/** A list of the library, page by page, with its empty and failed states. */
export function Shelf<Row extends { created_at: string }>({
  noun,
  query,
  columns,
  actions,
  rowKey,
  filtered,
  hint,
}: Props<Row>) {
  const buttons: Column<Row> = {
    title: "Actions",
    untitled: true,
    width: "1%",
    cell: (row) => <div className="row nowrap end row-actions">{actions(row)}</div>,
  };
  return (
    <Card flush>
      <Loaded query={query}>
        {(rows) =>
          rows.length > 0 ? (
            <Table
              label={noun}
              rows={rows}
              columns={[...columns, createdColumn, buttons]}
              rowKey={rowKey}
              limit={Infinity}
            />
          ) : (
            <Empty title={filtered ? `No ${noun} match` : `No ${noun} yet`}>
              {filtered ? "Try fewer words or filters." : hint}
            </Empty>
          )
        }
      </Loaded>
      {query.hasNextPage && (
        <div className="table-foot">
          <Button compact variant="quiet" disabled={query.isFetchingNextPage} onClick={() => query.fetchNextPage()}>
            Load older {noun}
          </Button>
        </div>
      )}
    </Card>
  );
}
