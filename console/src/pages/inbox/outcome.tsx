// An operation of which nobody knows whether it happened.
import { path, post } from "../../api/client";
import { useAction, useResource } from "../../api/resource";
import type { OperationRecord } from "../../api/types";
import { useCaller } from "../../shell/caller";
import { linkTo } from "../../shell/route";
import { subjectOf, words } from "../../text/format";
import { Exact, Prose, Text } from "../../text/text";
import { Badge, outcomeOf } from "../../ui/badge";
import { Confirmed } from "../../ui/dialog";
import { Ago, Facts, numbered } from "../../ui/layout";
import { Loaded, ProblemNotice } from "../../ui/notice";
import { commandOf, isInDoubt } from "../operation/command";

function Settling({ operation }: { operation: OperationRecord }) {
  const id = operation.operation_id;
  const { decides } = useCaller();
  const { run, isBusy, problem } = useAction();
  const resolve = (applied: boolean) => (fields: Record<string, string>) =>
    post(path`v1/operations/${id}/resolve`, {
      applied,
      note: fields.note,
      resource_id: fields.resource_id || undefined,
    });
  const note = (
    <label>
      How you know, for the audit log
      <input name="note" required maxLength={500} autoComplete="off" />
    </label>
  );
  return (
    <>
      <ProblemNotice problem={problem} />
      <div className="actions decision">
        {operation.proposal.action.type === "call" && (
          <button
            type="button"
            data-key="r"
            disabled={isBusy}
            onClick={() => run(() => post(path`v1/operations/${id}/reconcile`))}
          >
            Ask the target again
          </button>
        )}
        {decides && (
          <>
            <Confirmed label="It happened" title="Record that it happened" act={resolve(true)}>
              <p>Its checks then run.</p>
              {note}
              <label>
                The id of what it made, if any
                <input name="resource_id" autoComplete="off" />
              </label>
            </Confirmed>
            <Confirmed
              label="It did not happen"
              title="Record that it did not happen"
              act={resolve(false)}
            >
              <p>It may then be tried again. If it did happen, that repeats its effect.</p>
              {note}
            </Confirmed>
          </>
        )}
      </div>
    </>
  );
}

function Particulars({ operation }: { operation: OperationRecord }) {
  const id = operation.operation_id;
  const entry = (key: number, time: string, text: string) => (
    <p key={key}>
      <Prose>{text}</Prose>{" "}
      <small>
        <Ago time={time} />
      </small>
    </p>
  );
  return (
    <section className="card" aria-label="Outcome">
      <header>
        <h2>{isInDoubt(operation) ? "Did this happen?" : "This is settled"}</h2>
        <Badge status={outcomeOf(operation)} />
      </header>
      <pre className="block asked">
        <Exact>{commandOf(operation.proposal.action)}</Exact>
      </pre>
      <p>
        <Prose>{operation.summary}</Prose>
      </p>
      <Facts
        facts={{
          Caller: <Text>{subjectOf(operation.identity)}</Text>,
          Target: operation.target,
          "Its id there": operation.outside_id,
          Attempts: numbered(operation.attempts).map(([at, one]) =>
            entry(at, one.started_at, `\`${one.route}\`: ${one.problem || words(one.delivery)}`),
          ),
          Findings: numbered(operation.reconciliations).map(([at, one]) =>
            entry(at, one.at, `${one.finding}, by ${one.by}${one.detail && `: ${one.detail}`}`),
          ),
          Operation: <a href={linkTo(["operations", id])}>{id}</a>,
        }}
      />
      {isInDoubt(operation) && <Settling operation={operation} />}
    </section>
  );
}

export function OutcomePanel({ id }: { id: string }) {
  const resource = useResource<OperationRecord>(path`v1/operations/${id}`, { every: 2500 });
  return (
    <Loaded resource={resource}>{(operation) => <Particulars operation={operation} />}</Loaded>
  );
}
