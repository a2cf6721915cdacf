import { expect, test } from "vitest";
import { histogram } from "./DistributionCard";

test("every sample lands in a bin, the largest in the last", () => {
  expect(histogram([1, 1.5, 2.5, 4])).toEqual({ width: 1, counts: [2, 1, 1], middles: [1.5, 2.5, 3.5] });
});

test("equal samples make one bin", () => expect(histogram([2, 2, 2]).counts).toEqual([3]));
