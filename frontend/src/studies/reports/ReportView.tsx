import type { Job } from "../../api/types";
import { CollectiveFitReport } from "../../calibration/CollectiveFitReport";
import { TrainingFitReport } from "../../calibration/TrainingFitReport";
import { type Doc, isDoc } from "../../lib/document";
import { Findings } from "../../result/Findings";
import { Card } from "../../ui/Card";
import { CheckReport } from "./CheckReport";
import { CompareReport } from "./CompareReport";
import { ExploreReport } from "./ExploreReport";
import { PurchaseReport } from "./PurchaseReport";
import { SearchReport } from "./SearchReport";
import { SensitivityReport } from "./SensitivityReport";

interface Props {
  report: NonNullable<Job["report"]>;
  study: Doc;
}

function Body({ report, study }: Props) {
  const scenario = isDoc(study.scenario) ? study.scenario : {};
  const baseline = isDoc(study.baseline) ? study.baseline : scenario;
  switch (report.kind) {
    case "search":
      return <SearchReport report={report} scenario={scenario} />;
    case "purchase":
      return <PurchaseReport report={report} scenario={scenario} />;
    case "sensitivity":
      return <SensitivityReport report={report} scenario={scenario} />;
    case "compare":
      return <CompareReport report={report} scenario={scenario} baseline={baseline} />;
    case "check":
      return <CheckReport report={report} scenario={scenario} baseline={baseline} />;
    case "explore":
      return <ExploreReport report={report} />;
    case "calibrate_collectives":
      return <CollectiveFitReport report={report} />;
    case "calibrate_training":
      return <TrainingFitReport report={report} />;
    case "sweep":
      return null;
  }
}

export function ReportView({ report, study }: Props) {
  return (
    <>
      <Body report={report} study={study} />
      {"findings" in report && report.findings.length > 0 && (
        <Card title="Findings">
          <Findings findings={report.findings} />
        </Card>
      )}
    </>
  );
}
