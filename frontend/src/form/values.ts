/** Between what is typed in a field and the value in the document. */
import { parse, stringify } from "yaml";

const BINARY_UNITS = ["KiB", "MiB", "GiB", "TiB"];
const MULTIPLES: Record<string, number> = {
  "": 1,
  k: 1e3,
  m: 1e6,
  b: 1e9,
  t: 1e12,
  "%": 0.01,
  ...Object.fromEntries(BINARY_UNITS.map((unit, power) => [unit.toLowerCase(), 1024 ** (power + 1)])),
};
const NUMBER = /^([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*([a-z%]*)$/;

export type ValueKind = "number" | "bytes" | "text" | "list" | "any";

/** Takes 8,192 and 15T and 3%; of sizes, only binary units, since "1 GB" could mean either. */
function readNumber(text: string, sized: boolean): number | undefined {
  const [, digits, unit = ""] = NUMBER.exec(text.toLowerCase().replace(/(?<=\d)[,_](?=\d{3}(\D|$))/g, "")) ?? [];
  const multiple = sized && unit === "b" ? 1 : MULTIPLES[unit];
  if (digits === undefined || multiple === undefined || (sized && unit.length === 1 && unit !== "b")) return undefined;
  const value = Number(digits) * multiple;
  if (!Number.isFinite(value)) return undefined;
  return sized ? Math.round(value) : Number(value.toPrecision(15));
}

function readFlow(text: string): unknown {
  try {
    return JSON.parse(JSON.stringify(parse(text, { logLevel: "error" })));
  } catch {
    return undefined;
  }
}

/** Text that is not of the field's kind is kept as text, so that the service says what it expected. */
export function readValue(typed: string, kind: ValueKind): unknown {
  const text = typed.trim();
  if (text === "") return undefined;
  if (kind === "text") return typed;
  if (kind === "list") return readFlow(`[${text}]`) ?? text;
  return (kind === "any" ? readFlow(text) : readNumber(text, kind === "bytes")) ?? text;
}

export function writeValue(value: unknown, kind: ValueKind): string {
  if (value == null) return "";
  if (typeof value === "number" && kind === "bytes") {
    const power = BINARY_UNITS.findLastIndex((_, index) => value > 0 && value % 1024 ** (index + 1) === 0) + 1;
    return power > 0 ? `${value / 1024 ** power} ${BINARY_UNITS[power - 1]}` : String(value);
  }
  if (typeof value === "number" && kind === "number" && value >= 1e9 && value % 1e8 === 0) {
    return value >= 1e12 ? `${value / 1e12}T` : `${value / 1e9}B`;
  }
  if (typeof value !== "object") return String(value);
  const flow = stringify(value, { collectionStyle: "flow", flowCollectionPadding: false, lineWidth: 0 }).trim();
  return kind === "list" && Array.isArray(value) ? flow.slice(1, -1) : flow;
}
