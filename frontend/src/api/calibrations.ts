import type { Doc } from "../lib/document";
import { answer, client } from "./client";
import { usePaged } from "./paging";

export const useCalibrations = (q = "") =>
  usePaged(["calibrations", q], (cursor) =>
    answer(client.GET("/api/v1/calibrations", { params: { query: { q: q || undefined, cursor } } })),
  );

export const saveCalibration = (name: string, calibration: Doc) =>
  answer(client.POST("/api/v1/calibrations", { body: { name, calibration } }));

export const removeCalibration = (name: string) =>
  answer(client.DELETE("/api/v1/calibrations/{name}", { params: { path: { name } } }));
