import { Download, Play, Plus } from "lucide-react";
import { removeCalibration, useCalibrations } from "../api/calibrations";
import { API } from "../api/client";
import { STARTERS } from "../builder/starters";
import { builderLink } from "../lib/links";
import { DownloadButton, LinkButton } from "../ui/Button";
import { DeleteButton } from "./Actions";
import { SearchBox, Shelf, useSearch } from "./Shelf";
import { Understood } from "./UploadSummary";

/** The starting scenario with the calibration, set against the same without it. */
export const calibratedLink = (calibration: string) =>
  builderLink({ ...STARTERS.training, options: { calibration } }, STARTERS.training);

export function CalibrationShelf() {
  const q = useSearch();
  return (
    <>
      <div className="row">
        <SearchBox noun="calibrations" />
        <span className="grow" />
        <LinkButton icon={Plus} href="/calibrate">
          New calibration
        </LinkButton>
      </div>
      <Shelf
        noun="calibrations"
        query={useCalibrations(q)}
        rowKey={({ name }) => name}
        filtered={Boolean(q)}
        hint="Fit one to your own nccl-tests logs or measured runs, then cite it by name."
        columns={[
          { title: "Name", value: ({ name }) => name, cell: ({ name }) => <strong>{name}</strong> },
          { title: "Fitted to", cell: ({ summary }) => <Understood summary={summary} /> },
        ]}
        actions={({ name, upload }) => (
          <>
            <LinkButton compact variant="quiet" icon={Play} label="Forecast with it" href={calibratedLink(name)} />
            <DownloadButton
              compact
              variant="quiet"
              icon={Download}
              label="Export"
              href={`${API}/uploads/${upload}/download`}
            />
            <DeleteButton compact name={name} remove={() => removeCalibration(name)} />
          </>
        )}
      />
    </>
  );
}
