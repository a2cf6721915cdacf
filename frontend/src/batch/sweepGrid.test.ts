import { expect, test } from "vitest";
import { axesOf, locator } from "./sweepGrid";

const members = [400, 100].flatMap((nic) => [1, 2, 4].map((tp) => ({ coordinates: { nic, tp, fixed: "x" } })));

test("axes keep the sweep's order, and one with a single value is no axis", () => {
  expect(axesOf(members)).toEqual([
    { name: "nic", values: [400, 100] },
    { name: "tp", values: [1, 2, 4] },
  ]);
});

test("a member is found by its place on each axis", () => {
  expect(locator(members, axesOf(members))({ nic: 1, tp: 2 })).toBe(members[5]);
});
