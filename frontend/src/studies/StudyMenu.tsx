import { FlaskConical } from "lucide-react";
import { Link } from "wouter";
import { namesFile } from "../builder/starters";
import { type Doc, valueAt } from "../lib/document";
import { compareLink, studyLink } from "../lib/links";
import { Menu } from "../ui/Menu";
import { startStudy } from "./starters";

/** The next questions that a scenario raises. */
export function StudyMenu({ scenario, baseline, jobId }: { scenario: Doc; baseline?: Doc; jobId?: string }) {
  const kind = valueAt(scenario, "workload.kind");
  const questions: [kind: string, label: string, offered: unknown][] = [
    ["search", "Find the best parallel plan", kind === "training" || namesFile(scenario, "workload")],
    ["sweep", "Sweep some fields", true],
    ["scaling", "See how far it scales", kind === "training" && valueAt(scenario, "cluster.gpus")],
    ["purchase", "Price networks for it", kind !== "transfer"],
    ["sensitivity", "See what more of each resource buys", kind !== "transfer"],
    ["explore", "Explore collectives on this cluster", scenario.cluster],
    ["compare", "Explain the change from the baseline", baseline],
    ["check", "Check it against limits", true],
  ];
  return (
    <Menu label="Study" icon={FlaskConical}>
      {questions
        .filter(([, , offered]) => offered)
        .map(([study, label]) => (
          <Link key={study} href={studyLink(startStudy(study, scenario, baseline))}>
            {label}
          </Link>
        ))}
      {jobId && <Link href={compareLink([jobId])}>Compare with other runs</Link>}
    </Menu>
  );
}
