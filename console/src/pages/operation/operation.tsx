import type { ReactNode } from "react";
import { path, post } from "../../api/client";
import { useResource } from "../../api/resource";
import type { OperationRecord } from "../../api/types";
import { useCaller } from "../../shell/caller";
import { linkTo, useTitle } from "../../shell/route";
import { duration, subjectOf } from "../../text/format";
import { Exact, Prose, Text } from "../../text/text";
import { Badge, outcomeOf, toneOf } from "../../ui/badge";
import { Confirmed } from "../../ui/dialog";
import { Icon } from "../../ui/icon";
import { Ago, numbered, Tabs, useNow } from "../../ui/layout";
import { Loaded, Notice } from "../../ui/notice";
import { Artifacts } from "./artifacts";
import { commandOf, isInDoubt, isUnderWay } from "./command";
import { Details } from "./details";
import { Diff } from "./diff";
import { Evidence } from "./evidence";
import { Network } from "./network";
import { Output } from "./output";
import { Screenshots, screenshotsOf } from "./screenshots";
import { Timeline } from "./timeline";

type Props = { operation: OperationRecord };

const headlines: Record<string, string> = {
  verified: "Verified: the declared checks passed",
  failed: "Failed: a check did not pass",
  inconclusive: "Inconclusive: the truth could not be read",
  completed: "It ran. No check was declared, so nothing says that it worked",
  denied: "Denied",
  awaiting_approval: "It waits for approval",
  authorized: "It has its ticket, and is about to start",
  running: "Running",
  cancelling: "Being stopped",
  cancelled: "Cancelled",
  not_executed: "It did not run",
  unknown: "Nobody knows yet whether it happened",
  needs_human: "It needs a person",
  compensated: "It has been undone",
};

function Verdict({ operation }: Props) {
  const outcome = outcomeOf(operation);
  const { approval_id, operation_id } = operation;
  const inbox =
    outcome === "awaiting_approval" && approval_id
      ? ["approvals", approval_id]
      : isInDoubt(operation) && ["outcomes", operation_id];
  const action = inbox && (
    <a className="button" href={linkTo(["inbox", ...inbox])}>
      Open in the inbox
    </a>
  );
  return (
    <Notice tone={toneOf(outcome)} title={headlines[outcome]} action={action}>
      {operation.state !== "running" && <Prose>{operation.summary}</Prose>}
    </Notice>
  );
}

function Elapsed({ operation: { started_at, ended_at, state } }: Props) {
  const now = useNow(1000);
  const end = ended_at ? Date.parse(ended_at) : state === "running" && now;
  return started_at && end ? <span>{duration(end - Date.parse(started_at))}</span> : null;
}

function Head({ operation }: Props) {
  const { operation_id: id, run_id, environment_id, decision, proposal } = operation;
  const { proposes } = useCaller();
  const command = commandOf(proposal.action);
  return (
    <header className="page-head">
      <div>
        <p className="crumbs">
          <a href={linkTo(["runs"])} data-key="u">
            Runs
          </a>
          <Icon name="forward" />
          <Exact>{id}</Exact>
        </p>
        <h1 className="command">
          <Exact>{command.length > 400 ? `${command.slice(0, 400)}…` : command}</Exact>
        </h1>
        <p className="meta">
          <Badge status={operation.state} />
          <Text>{subjectOf(operation.identity)}</Text>
          <Ago time={operation.created_at} />
          <Elapsed operation={operation} />
          <span>{decision.risk} risk</span>
          <a href={linkTo(["runs"], { run_id })}>Its Run</a>
          {environment_id && <a href={linkTo(["environments", environment_id])}>Its environment</a>}
        </p>
      </div>
      {proposes && isUnderWay(operation) && (
        <Confirmed
          label="Stop"
          title="Cancel this operation?"
          kind="danger"
          shortcut="x"
          act={() => post(path`v1/operations/${id}/cancel`)}
        >
          <p>Its processes are ended. What it has already sent to other systems is not undone.</p>
        </Confirmed>
      )}
    </header>
  );
}

function Panels({ operation, tab = "output" }: Props & { tab?: string }) {
  const panels: [string, string, number, ReactNode][] = [
    ["output", "Output", 0, <Output key="output" operation={operation} />],
    ["diff", "Diff", operation.changes.length, <Diff key="diff" operation={operation} />],
    [
      "network",
      "Network",
      operation.network_events.length,
      <Network key="network" operation={operation} />,
    ],
    [
      "screenshots",
      "Screenshots",
      screenshotsOf(operation).length,
      <Screenshots key="screenshots" operation={operation} />,
    ],
    [
      "evidence",
      "Evidence",
      operation.checks.length,
      <Evidence key="evidence" operation={operation} />,
    ],
    [
      "artifacts",
      "Artifacts",
      operation.artifacts.length,
      <Artifacts key="artifacts" operation={operation} />,
    ],
    ["details", "Details", 0, <Details key="details" operation={operation} />],
  ];
  const current = panels.find(([name]) => name === tab) ?? panels[0];
  const choices = panels.map(([name, title, count]) => {
    return { name, title, count, link: linkTo(["operations", operation.operation_id, name]) };
  });
  return (
    <div className="stack">
      <Tabs label="Parts of the operation" choices={choices} current={current?.[0] ?? ""} />
      {current?.[3]}
    </div>
  );
}

export function OperationPage({ id, tab }: { id: string; tab?: string }) {
  useTitle(id);
  const resource = useResource<OperationRecord>(path`v1/operations/${id}`, {
    // The clean-up is recorded after the outcome.
    every: (one) => (isUnderWay(one) || isInDoubt(one) ? 1000 : 5000),
  });
  return (
    <Loaded resource={resource}>
      {(operation) => (
        <>
          <Head operation={operation} />
          <Verdict operation={operation} />
          <div className="operation">
            <div className="stack">
              <Timeline operation={operation} />
              {operation.warnings.length > 0 && (
                <details className="card warnings">
                  <summary>Warnings ({operation.warnings.length})</summary>
                  {numbered(operation.warnings).map(([at, warning]) => (
                    <p key={at}>
                      <Prose>{warning}</Prose>
                    </p>
                  ))}
                </details>
              )}
            </div>
            <Panels operation={operation} tab={tab} />
          </div>
        </>
      )}
    </Loaded>
  );
}
