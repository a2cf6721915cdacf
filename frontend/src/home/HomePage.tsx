import { ArrowRight, Plus } from "lucide-react";
import { Link } from "wouter";
import { useExamples } from "../api/catalog";
import { useJobs, useSubmit } from "../api/jobs";
import { useReadOnly } from "../api/session";
import type { Example } from "../api/types";
import { draftLink } from "../lib/links";
import { nameColumn, outcomeColumns } from "../library/jobColumns";
import { createdColumn } from "../library/Shelf";
import { Page } from "../shell/Page";
import { studyTitle } from "../studies/kinds";
import { LinkButton } from "../ui/Button";
import { Card } from "../ui/Card";
import { Loaded, Spinner } from "../ui/States";
import { Table } from "../ui/Table";
import { TOPICS, topicOf } from "./topics";
import "./home.css";

export function HomePage() {
  const recent = useJobs({ limit: 5 }).data ?? [];
  return (
    <Page
      title="Know the step before you run it"
      subtitle="Step time, memory and cost of distributed training, and what a change would do. Pick a question, or bring your own."
      commands={{ path: "/examples" }}
      actions={
        <LinkButton variant="primary" icon={Plus} href="/new">
          New forecast
        </LinkButton>
      }
    >
      {recent.length > 0 && (
        <Card title="Recent" actions={<Link href="/library">All jobs</Link>} flush>
          <Table
            label="Recent jobs"
            rows={recent}
            rowKey={(job) => job.id}
            columns={[nameColumn, ...outcomeColumns, createdColumn]}
          />
        </Card>
      )}
      <Loaded query={useExamples()}>
        {(examples) => (
          <div className="topics">
            {TOPICS.map((topic) => {
              const questions = examples.filter((example) => topicOf(example) === topic);
              return (
                questions.length > 0 && (
                  <section key={topic.title} className="card topic">
                    <h2 className="row">
                      <span className="topic-icon tone-accent">
                        <topic.icon aria-hidden />
                      </span>
                      {topic.title}
                    </h2>
                    {questions.map((example) => (
                      <Question key={example.id} example={example} />
                    ))}
                  </section>
                )
              );
            })}
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function Question({ example }: { example: Example }) {
  const submit = useSubmit();
  const request = example.scenario ?? example.study ?? {};
  const content = (
    <>
      <span className="grow">
        <strong>{example.kind.startsWith("calibrate") ? studyTitle(example.kind) : example.name}</strong>
        <span className="muted small">{example.description}</span>
      </span>
      {submit.isPending ? <Spinner /> : <ArrowRight aria-hidden />}
    </>
  );
  // A reader cannot queue a job, but can open the question, and see a preview of it.
  return useReadOnly() ? (
    <Link className="question" href={draftLink(request)}>
      {content}
    </Link>
  ) : (
    <button type="button" className="question" disabled={submit.isPending} onClick={() => submit.mutate(request)}>
      {content}
    </button>
  );
}
