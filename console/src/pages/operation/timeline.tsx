// The chain's stages, with the steps that each took and when.
import { path } from "../../api/client";
import { useResource } from "../../api/resource";
import type { Explanation, OperationRecord, Stage, StageReport } from "../../api/types";
import { count, duration, words } from "../../text/format";
import { Prose } from "../../text/text";
import type { Tone } from "../../ui/badge";
import { Icon, type IconName } from "../../ui/icon";
import { Card } from "../../ui/layout";
import { Loaded } from "../../ui/notice";
import { isUnderWay } from "./command";

// As they follow each other in time: what is judged has been saved.
const order: Stage[] = [
  "request",
  "channel",
  "readiness",
  "identity",
  "network",
  "action",
  "artifacts",
  "verification",
  "cleanup",
];
const presentStages: Record<string, Stage> = {
  awaiting_approval: "request",
  authorized: "readiness",
  running: "action",
  cancelling: "action",
};
const marks: Partial<Record<Tone, IconName>> = { good: "check", bad: "cross", warn: "dash" };

/** The trace tells when each step ended. */
function timedSteps({ trace }: OperationRecord) {
  return trace.map((step, at) => {
    return { ...step, start: Date.parse(trace[at - 1]?.at ?? step.at), end: Date.parse(step.at) };
  });
}

function blockedIn({ network_events }: OperationRecord): number {
  return network_events.reduce((sum, event) => sum + (event.allowed ? 0 : event.count), 0);
}

function toneOfStage({ stage, status }: StageReport, operation: OperationRecord): Tone {
  const present = presentStages[operation.state];
  if (present && order.indexOf(stage) >= order.indexOf(present)) {
    return stage === present ? "live" : "plain";
  }
  if (status !== "ok") return status === "failed" ? "bad" : "plain";
  if (stage === "network" && blockedIn(operation) > 0) return "warn";
  // A tick there would read as a verdict.
  return stage === "verification" && operation.verdict !== "verified" ? "plain" : "good";
}

export function Timeline({ operation }: { operation: OperationRecord }) {
  const isLive = isUnderWay(operation);
  const explanation = useResource<Explanation>(
    path`v1/operations/${operation.operation_id}/explanation`,
    { every: isLive ? 1000 : 5000 },
  );
  const steps = timedSteps(operation);
  const first = steps[0]?.start ?? 0;
  const whole = Math.max((steps.at(-1)?.end ?? 0) - first, 1);
  const share = (time: number) => `${(time / whole) * 99}%`;

  const item = (report: StageReport) => {
    const { stage, status } = report;
    const own = steps.filter((step) => step.stage === stage);
    const tone = toneOfStage(report, operation);
    const mark = marks[tone];
    const isPast = !isLive || mark !== undefined;
    const blocked = tone === "warn" ? `; ${count(blockedIn(operation), "attempt")} blocked` : "";
    const spent = own.reduce((sum, step) => sum + step.end - step.start, 0);
    return (
      <li key={stage} className={tone} title={own.map((step) => words(step.step)).join(", ")}>
        <span
          className="mark"
          role="img"
          aria-label={tone === "live" ? "under way" : words(status)}
        >
          {mark && <Icon name={mark} />}
        </span>
        <div>
          <p>
            <b>{stage}</b>
            {own.length > 0 && isPast && <small>{duration(spent)}</small>}
          </p>
          {isPast && (
            <small>
              <Prose>{report.detail + blocked}</Prose>
            </small>
          )}
          {own.length > 0 && !isLive && (
            <div className="span">
              {own.map(({ step, start, end }) => (
                <i
                  key={`${step} ${start}`}
                  style={{ left: share(start - first), width: share(end - start) }}
                />
              ))}
            </div>
          )}
        </div>
      </li>
    );
  };
  return (
    <Card title="Chain" aside={!isLive && steps.length > 1 && <small>{duration(whole)}</small>}>
      <Loaded resource={explanation}>
        {({ stages, next_step }) => (
          <>
            <ol className="timeline">
              {stages.toSorted((a, b) => order.indexOf(a.stage) - order.indexOf(b.stage)).map(item)}
            </ol>
            {next_step && !isLive && (
              <p className="next-step">
                <b>Next: </b>
                <Prose>{next_step}</Prose>
              </p>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}
