import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { errorOf } from "../api/client";
import { SHOWS_OWN_ERROR } from "../api/queryClient";
import { uploadFile } from "../api/uploads";
import { Fields } from "../form/Fields";
import { FileChip } from "../form/FileChip";
import { useForm } from "../form/scope";
import { valueAt } from "../lib/document";
import { UploadRefusal } from "../library/UploadRefusal";
import { Button } from "../ui/Button";
import { DropZone } from "../ui/DropZone";
import { Field } from "../ui/Field";

/** Benchmark logs, pasted or dropped. Each is read at once, and answered with what was understood. */
export function LogFields() {
  const { document, edit } = useForm();
  const logs: unknown[] = Array.isArray(document.logs) ? document.logs : [];
  const [text, setText] = useState("");
  const [reading, setReading] = useState<File>();
  const add = useMutation({
    meta: SHOWS_OWN_ERROR,
    mutationFn: async (files: File[]) => {
      const all = [...logs];
      for (const file of files) {
        setReading(file);
        const { id } = await uploadFile(file, "log");
        if (!all.some((log) => valueAt(log, "upload") === id)) all.push({ upload: id });
        edit({ logs: [...all] });
      }
    },
  });
  const addText = (log: string) =>
    add.mutate([new File([log], `pasted-${logs.length + 1}.log`)], { onSuccess: () => setText("") });

  return (
    <>
      <Field label="Output of nccl-tests or rccl-tests">
        {(control) => (
          <textarea
            {...control}
            rows={logs.length > 0 ? 4 : 10}
            spellCheck={false}
            placeholder="Paste here"
            value={text}
            onChange={({ target, nativeEvent }) => {
              setText(target.value);
              if ((nativeEvent as InputEvent).inputType === "insertFromPaste") addText(target.value);
            }}
          />
        )}
      </Field>
      {text && (
        <div className="row">
          <Button disabled={add.isPending} onClick={() => addText(text)}>
            Read this log
          </Button>
        </div>
      )}
      <DropZone title="Or drop log files" onFiles={add.mutate}>
        Text or JSON, of any number of operations and node counts
      </DropZone>
      {add.error && reading && <UploadRefusal file={reading} error={errorOf(add.error)} />}
      {logs.map((_, index) => (
        <Fields key={index} path={`logs.${index}`} primary={[]}>
          <FileChip path={`logs.${index}`} />
        </Fields>
      ))}
    </>
  );
}
