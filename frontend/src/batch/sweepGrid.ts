/** A sweep's members as a grid, with any further axes held at one value. */
import type { Member } from "../api/types";

export interface SweepAxis {
  name: string;
  /** In the order of the sweep. */
  values: unknown[];
}

const keyOf = (value: unknown) => JSON.stringify(value ?? null);

/** The axes along which the members differ. */
export function axesOf(members: Pick<Member, "coordinates">[]): SweepAxis[] {
  return Object.keys(members[0]?.coordinates ?? {})
    .map((name) => ({
      name,
      values: [...new Map(members.map(({ coordinates }) => [keyOf(coordinates[name]), coordinates[name]])).values()],
    }))
    .filter(({ values }) => values.length > 1);
}

/** Finds a member by the index of its value on each axis. */
export function locator<Row extends Pick<Member, "coordinates">>(members: Row[], axes: SweepAxis[]) {
  const byPlace = new Map(
    members.map((member) => [axes.map(({ name }) => keyOf(member.coordinates[name])).join(), member]),
  );
  return (indices: Record<string, number>) =>
    byPlace.get(axes.map(({ name, values }) => keyOf(values[indices[name] ?? 0])).join());
}
