import { expect, test } from "vitest";
import { binaryTicks, logTicks } from "./plotSpec";

const GIB = 2 ** 30;

test("an axis of sizes has ticks at round GiB", () => {
  expect(binaryTicks(79.2 * GIB)).toEqual({ min: 0, max: 96 * GIB, interval: 16 * GIB });
});

test("a logarithmic axis ends at its data and ignores zero", () => {
  expect(logTicks([0, 1024, 2 ** 24], 2)).toEqual({
    min: 1024,
    max: 2 ** 24,
    ticks: [10, 12, 14, 16, 18, 20, 22, 24].map((power) => 2 ** power),
  });
  expect(logTicks([0], 10)).toEqual({});
});
