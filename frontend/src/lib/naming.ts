/** Names for jobs that the user did not name, so that the library is not a list of ids. */
import { studyTitle } from "../studies/kinds";
import { type Doc, valueAt, withEdits } from "./document";
import { bytes, count } from "./format";
import { words } from "./vocabulary";

function scenarioName(scenario: unknown): string | undefined {
  const text = (path: string) =>
    typeof valueAt(scenario, path) === "string" ? String(valueAt(scenario, path)) : undefined;
  const number = (path: string) => Number(valueAt(scenario, path) ?? 0);
  const op = text("workload.op");
  const size = number("workload.bytes") ? ` of ${bytes(number("workload.bytes"))}` : "";
  const what = text("workload.model") ?? (op ? words(op) + size : words(text("workload.kind") ?? "uploaded workload"));
  const where = [number("cluster.gpus") && count(number("cluster.gpus")), text("cluster.accelerator")]
    .filter(Boolean)
    .join(" ");
  const degrees = ["tp", "cp", "pp", "ep"]
    .filter((degree) => number(`workload.parallel.${degree}`) > 1)
    .map((degree) => `, ${degree.toUpperCase()} ${number(`workload.parallel.${degree}`)}`);
  return valueAt(scenario, "workload")
    ? `${what}${where && ` on ${where}`}${degrees.join("")}`.slice(0, 160)
    : undefined;
}

function madeUpName(request: Doc): string | undefined {
  if (typeof request.kind !== "string") return scenarioName(request);
  const subject = scenarioName(request.scenario ?? request.base);
  // A calibration's name is what scenarios cite, and is never made up.
  return subject && !request.kind.startsWith("calibrate") ? `${studyTitle(request.kind)}: ${subject}` : undefined;
}

export const named = (request: Doc): Doc =>
  request.name == null ? withEdits(request, { name: madeUpName(request) }) : request;

/** For a copy that is about to change, which a made-up name would no longer describe. */
export const unnamed = (request: Doc): Doc =>
  request.name === madeUpName(request) ? withEdits(request, { name: null }) : request;
