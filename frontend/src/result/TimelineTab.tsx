import { useTimeline } from "../api/jobs";
import { TimelineCard } from "../timeline/TimelineCard";
import { Loaded } from "../ui/States";
import type { Subject } from "./subject";

export function TimelineTab({ jobId = "" }: Subject) {
  return (
    <Loaded query={useTimeline(jobId)} waiting="Tracing the step">
      {(timeline) => <TimelineCard timeline={timeline} />}
    </Loaded>
  );
}
