import { useMemo } from "react";
import { useParams } from "wouter";
import { STARTERS } from "../builder/starters";
import { Tabs } from "../ui/Choice";
import { STUDY_FORMS } from "./forms/studyForms";
import { studyTitle } from "./kinds";
import { StudyEditor } from "./StudyEditor";
import { startStudy } from "./starters";

const KINDS = Object.keys(STUDY_FORMS) as (keyof typeof STUDY_FORMS)[];

export default function StudyPage() {
  const params = useParams();
  const kind = KINDS.find((candidate) => candidate === params.kind) ?? "search";
  const starter = useMemo(() => startStudy(kind, kind === "explore" ? STARTERS.collective : STARTERS.training), [kind]);
  return (
    <StudyEditor
      starter={starter}
      form={STUDY_FORMS[kind]}
      tabs={
        <Tabs
          label="Kinds of study"
          options={KINDS.map((option) => [option, studyTitle(option)])}
          value={kind}
          href={(option) => `/studies/${option}`}
        />
      }
    />
  );
}
