import { useQuery } from "@tanstack/react-query";
import { answer, client } from "./client";
import { usePaged } from "./paging";
import type { Role } from "./types";

const byId = (id: string) => ({ params: { path: { id } } });

/** Without a role, the service tells from the content what the file is. */
export function uploadFile(file: File, role?: Role) {
  const form = new FormData();
  form.append("file", file);
  return answer(
    client.POST("/api/v1/uploads", {
      params: { query: { role } },
      body: { file: file.name },
      bodySerializer: () => form,
    }),
  );
}

export const useUploads = (filter: { q?: string; role?: Role }) =>
  usePaged(["uploads", filter], (cursor) =>
    answer(client.GET("/api/v1/uploads", { params: { query: { ...filter, cursor } } })),
  );

export const useUpload = (id: string) =>
  useQuery({ queryKey: ["upload", id], queryFn: () => answer(client.GET("/api/v1/uploads/{id}", byId(id))) });

export const removeUpload = (id: string) => answer(client.DELETE("/api/v1/uploads/{id}", byId(id)));
