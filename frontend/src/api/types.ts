import type { components } from "./schema";

export type Schemas = components["schemas"];

export type Batch = Schemas["Batch"];
export type ErrorInfo = Schemas["ErrorInfo"];
export type Example = Schemas["Example"];
export type Finding = Schemas["Finding"];
export type Job = Schemas["Job"];
export type JobSummary = Schemas["JobSummary"];
export type Member = Schemas["Member"];
export type Progress = Schemas["Progress"];
export type Result = Schemas["Result"];
export type Status = Job["status"];
export type Timeline = Schemas["Timeline"];
export type Track = Schemas["Track"];
export type Upload = Schemas["Upload"];
export type Role = Upload["role"];
export type Verdict = Schemas["Memory"]["verdict"];
