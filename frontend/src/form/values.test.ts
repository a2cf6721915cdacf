import { expect, test } from "vitest";
import { readValue, type ValueKind, writeValue } from "./values";

test.each<[string, ValueKind, unknown]>([
  ["8,192", "number", 8192],
  ["15T", "number", 15e12],
  ["1e9", "number", 1e9],
  ["7%", "number", 0.07],
  ["1.5 GiB", "bytes", 3 * 2 ** 29],
  ["512 B", "bytes", 512],
  ["200, 400", "list", [200, 400]],
  ["{cluster.gpus: 64}", "any", { "cluster.gpus": 64 }],
  ["007", "text", "007"],
  ["  ", "number", undefined],
])("%s as %s", (text, kind, value) => expect(readValue(text, kind)).toEqual(value));

test.each<[string, ValueKind]>([
  ["1,5", "number"],
  ["1 GB", "bytes"],
  ["4M", "bytes"],
  ["1e999", "number"],
  ["eight", "number"],
])("%s is not guessed at as %s, but left for the service to refuse", (text, kind) =>
  expect(readValue(text, kind)).toBe(text),
);

test.each<[unknown, ValueKind, string]>([
  [15e12, "number", "15T"],
  [2 ** 30, "bytes", "1 GiB"],
  [2 ** 30 + 1, "bytes", "1073741825"],
  [["ring", "tree"], "list", "ring, tree"],
])("%j is written so that it reads back exactly", (value, kind, text) => {
  expect(writeValue(value, kind)).toBe(text);
  expect(readValue(text, kind)).toEqual(value);
});
