/** The dashboard's addresses. A draft travels inside its link, so sharing one stores nothing. */
import { type Doc, isDoc } from "./document";

export function encodeDoc(document: Doc): string {
  const binary = Array.from(new TextEncoder().encode(JSON.stringify(document)), (byte) => String.fromCharCode(byte));
  return btoa(binary.join("")).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

export function decodeDoc(text: string): Doc | undefined {
  try {
    const binary = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
    const value: unknown = JSON.parse(new TextDecoder().decode(Uint8Array.from(binary, (char) => char.charCodeAt(0))));
    return isDoc(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

export const jobLink = (id: string) => `/jobs/${encodeURIComponent(id)}`;
export const batchLink = (id: string) => `/batches/${encodeURIComponent(id)}`;
export const compareLink = (ids: string[]) => `/compare?jobs=${ids.map(encodeURIComponent).join(",")}`;

export function builderLink(scenario: Doc, baseline?: Doc): string {
  return `/new?draft=${encodeDoc(scenario)}${baseline ? `&baseline=${encodeDoc(baseline)}` : ""}`;
}

export function studyLink(study: Doc): string {
  return `${`/studies/${study.kind}`.replace("/studies/calibrate_", "/calibrate/")}?draft=${encodeDoc(study)}`;
}

/** Where a scenario or a study is edited. */
export const draftLink = (request: Doc) =>
  typeof request.kind === "string" ? studyLink(request) : builderLink(request);
