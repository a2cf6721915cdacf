import { lazy, Suspense } from "react";
import { Legend } from "./Legend";
import type { PlotSpec } from "./plotSpec";

// The chart library is larger than the rest of the dashboard, so only a page that plots fetches it.
const EChart = lazy(() => import("./EChart"));

export function Plot({ height = 280, ...spec }: PlotSpec & { height?: number }) {
  const named = spec.series.filter(({ label, points }) => label && points.length > 0);
  return (
    <figure className="stack tight">
      <div role="img" aria-label={`Plot of ${spec.y.title} against ${spec.x.title}`} style={{ height }}>
        <Suspense>
          <EChart spec={spec} height={height} />
        </Suspense>
      </div>
      {named.length > 1 && <Legend terms={named} />}
    </figure>
  );
}
