import { Card } from "../ui/Card";
import { BreakdownCard } from "./BreakdownCard";
import { Findings } from "./Findings";
import { CuresCard } from "./memory/CuresCard";
import { StagesCard } from "./memory/StagesCard";
import { BandwidthCard } from "./operation/BandwidthCard";
import { StrategiesCard } from "./operation/StrategiesCard";
import { TensorCard } from "./operation/TensorCard";
import { TransactionsCard } from "./operation/TransactionsCard";
import type { Subject } from "./subject";
import { TraceCard } from "./TraceCard";
import { ExpertsCard, PlanCard } from "./TrainingCards";

export function OverviewTab(subject: Subject) {
  const { result, apply } = subject;
  const { collective, transfer, training, trace, findings } = result;
  const tensor = collective?.tensor ?? transfer?.tensor;
  return (
    <>
      {findings.length > 0 && (
        <Card title="Findings">
          <Findings findings={findings} apply={apply} />
        </Card>
      )}
      <CuresCard {...subject} />
      {collective && <StrategiesCard strategies={collective.strategies} apply={apply} />}
      <div className="columns">
        {collective ? <BandwidthCard {...subject} collective={collective} /> : <BreakdownCard {...subject} />}
        {training && <StagesCard memory={result.memory} />}
        {trace && <TraceCard trace={trace} />}
        {tensor && <TensorCard tensor={tensor} transfer={transfer} />}
        {collective?.transactions && <TransactionsCard report={collective.transactions} />}
      </div>
      {training && (
        <div className="columns">
          <PlanCard result={result} training={training} />
          {training.experts && <ExpertsCard experts={training.experts} />}
        </div>
      )}
    </>
  );
}
