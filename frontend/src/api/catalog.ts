import { useQuery } from "@tanstack/react-query";
import { answer, client } from "./client";

export const usePresets = () =>
  useQuery({ queryKey: ["presets"], queryFn: () => answer(client.GET("/api/v1/presets")) });

export const useExamples = () =>
  useQuery({ queryKey: ["examples"], queryFn: () => answer(client.GET("/api/v1/examples")) });

export const useAccuracy = () =>
  useQuery({ queryKey: ["accuracy"], queryFn: () => answer(client.GET("/api/v1/accuracy")) });
