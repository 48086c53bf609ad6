import type { OperationRecord } from "../../api/types";
import { linkTo } from "../../shell/route";
import { duration, withoutBlanks, words } from "../../text/format";
import { Exact, Prose } from "../../text/text";
import { Card, Facts, Json } from "../../ui/layout";

function related(id: string | null) {
  return id && <a href={linkTo(["operations", id])}>{id}</a>;
}

export function Details({ operation }: { operation: OperationRecord }) {
  const { decision, boundary, result, approval_id, trace } = operation;
  const start = Date.parse(trace[0]?.at ?? operation.created_at);
  const steps = trace.map(
    ({ step, at, failure }) =>
      `${`+${duration(Date.parse(at) - start)}`.padStart(10)}  ${words(step)}${failure ? `: ${failure}` : ""}`,
  );
  const labels = Object.entries(operation.proposal.labels).map((pair) => pair.join("="));
  return (
    <>
      <Card title="Decision and boundary">
        <Facts
          facts={{
            Policy: (
              <Prose>{`${decision.effect}, by rule \`${decision.rule_id}\`: ${decision.reason}`}</Prose>
            ),
            Approval: approval_id && (
              <a href={linkTo(["inbox", "approvals", approval_id])}>{approval_id}</a>
            ),
            Target: operation.target,
            Channel: operation.channel,
            Provider: operation.provenance.provider,
            Isolation: boundary && `${boundary.isolation}, network ${boundary.network}`,
            Hardening: boundary?.hardening.join(", "),
            Limits: boundary?.limits.map(({ name, value }) => `${name} ${value}`).join(", "),
            Usage:
              result &&
              `${duration(result.usage.cpu_ms)} of CPU, ${result.usage.peak_memory_mb} MiB at most`,
            Labels: labels.map((label) => (
              <a key={label} className="chip" href={linkTo(["runs"], { label })}>
                <Exact>{label}</Exact>
              </a>
            )),
            "Retry of": related(operation.retry_of),
            "Replay of": related(operation.replay_of),
            "Duplicate of": related(operation.duplicate_of),
            "Undone by": related(operation.compensated_by),
            Steps: steps.join("\n"),
          }}
        />
      </Card>
      <Card title="Proposal">
        <Json value={withoutBlanks(operation.proposal)} />
      </Card>
    </>
  );
}
