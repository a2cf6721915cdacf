import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { saveCalibration } from "../api/calibrations";
import { SHOWS_OWN_ERROR } from "../api/queryClient";
import { saveFile } from "../lib/browser";
import type { Doc } from "../lib/document";
import { calibratedLink } from "../library/CalibrationShelf";
import { Button } from "../ui/Button";
import { Card } from "../ui/Card";
import { Field } from "../ui/Field";
import { Notice } from "../ui/Notice";

export function SaveCalibration({ calibration, suggested }: { calibration: Doc; suggested: string }) {
  const [name, setName] = useState(suggested);
  const save = useMutation({
    mutationFn: () => saveCalibration(name, { ...calibration, name }),
    meta: SHOWS_OWN_ERROR,
  });
  return (
    <Card
      title="Keep this calibration"
      note="A name stands for one fit for ever, so give the next a new one, such as prod@2"
    >
      {save.data ? (
        <Notice tone="good">
          <p>
            Saved. Scenarios cite it as <code>options.calibration: {save.data.name}</code>.{" "}
            <Link href={calibratedLink(save.data.name)}>Forecast with it</Link>
          </p>
        </Notice>
      ) : (
        <form
          className="row bottom"
          onSubmit={(event) => {
            event.preventDefault();
            save.mutate();
          }}
        >
          <Field label="Name" error={save.error?.message}>
            {(control) => <input {...control} required value={name} onChange={({ target }) => setName(target.value)} />}
          </Field>
          <Button type="submit" variant="primary" disabled={save.isPending}>
            Save
          </Button>
          <Button
            icon={Download}
            onClick={() => saveFile(`${name}.json`, JSON.stringify({ ...calibration, name }, null, 2))}
          >
            Download
          </Button>
        </form>
      )}
    </Card>
  );
}
