// The chain's stages, with the steps that each took and when.
import { path } from "../../api/client";
import { useResource } from "../../api/resource";
import type { Explanation, OperationRecord, StageReport } from "../../api/types";
import { duration, words } from "../../text/format";
import { Prose } from "../../text/text";
import { Icon } from "../../ui/icon";
import { Card } from "../../ui/layout";
import { Loaded } from "../../ui/notice";
import { isUnderWay } from "./command";

function timedSteps({ trace }: OperationRecord) {
  return trace.map((step, at) => {
    const start = Date.parse(step.at);
    return { ...step, start, end: Date.parse(trace[at + 1]?.at ?? step.at) };
  });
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
  const current = operation.state === "running" ? "action" : steps.at(-1)?.stage;

  const stage = ({ stage, status, detail }: StageReport) => {
    const own = steps.filter((step) => step.stage === stage);
    const look =
      isLive && stage === current
        ? "live"
        : { ok: "good", failed: "bad", not_reached: "plain" }[status];
    const spent = own.reduce((sum, step) => sum + step.end - step.start, 0);
    return (
      <li key={stage} className={look} title={own.map((step) => words(step.step)).join(", ")}>
        <span
          className="mark"
          role="img"
          aria-label={look === "live" ? "under way" : words(status)}
        >
          {look === "good" && <Icon name="check" />}
          {look === "bad" && <Icon name="cross" />}
        </span>
        <div>
          <p>
            <b>{stage}</b>
            {own.length > 0 && look !== "live" && <small>{duration(spent)}</small>}
          </p>
          {detail && (
            <small>
              <Prose>{detail}</Prose>
            </small>
          )}
          {own.length > 0 && !isLive && (
            <div className="span">
              {own.map(({ step, start, end }) => (
                <i
                  key={`${step} ${start}`}
                  style={{
                    left: `${((start - first) / whole) * 99}%`,
                    width: `${((end - start) / whole) * 99}%`,
                  }}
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
            <ol className="timeline">{stages.map(stage)}</ol>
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
