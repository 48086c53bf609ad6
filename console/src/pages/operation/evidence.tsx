import { path } from "../../api/client";
import type { CheckResult, OperationRecord } from "../../api/types";
import { shortHash, words } from "../../text/format";
import { Exact, Prose } from "../../text/text";
import { Badge } from "../../ui/badge";
import { Empty } from "../../ui/empty";
import { Ago, Card, Download, Facts, numbered } from "../../ui/layout";
import { ArtifactRow } from "./artifacts";
import { isUnderWay } from "./command";

function Check({ check, operation }: { check: CheckResult; operation: OperationRecord }) {
  const { tests } = check;
  const account = [
    check.detail,
    tests && `${tests.total} tests, ${tests.failed} failed, ${tests.skipped} skipped`,
    `declared by ${check.declared_by}`,
  ];
  return (
    <>
      <div>
        <span className="status">
          <Badge status={check.status} />
        </span>
        <span className="main">
          <Exact>{check.name}</Exact>
          <small>
            <Prose>{account.filter(Boolean).join(" · ")}</Prose>
          </small>
        </span>
        <span className="chip">{words(check.type)}</span>
      </div>
      {operation.artifacts
        .filter((artifact) => check.artifact_ids.includes(artifact.artifact_id))
        .map((artifact) => (
          <ArtifactRow key={artifact.artifact_id} artifact={artifact} />
        ))}
    </>
  );
}

export function Evidence({ operation }: { operation: OperationRecord }) {
  const { checks, evidence, operation_id: id, before_state, after_state } = operation;
  const state = (value: unknown) => value !== null && JSON.stringify(value, null, 2);
  const receipt = operation.finished_at && (
    <Download target={path`v1/operations/${id}/receipt`} name={`${id}.receipt.json`}>
      Signed receipt
    </Download>
  );
  return (
    <>
      {checks.length > 0 ? (
        <div className="rows wrapping">
          {numbered(checks).map(([at, check]) => (
            <Check key={at} check={check} operation={operation} />
          ))}
        </div>
      ) : isUnderWay(operation) ? (
        <Empty icon="check" title="Checks run when it has ended" />
      ) : (
        <Empty
          icon="question"
          title="No check was judged"
          command="provost run --check 'npm test' -- …"
        >
          That it ran does not mean that it worked. A check gives it a verdict:
        </Empty>
      )}
      <Card title="What was observed" aside={receipt}>
        <Facts
          facts={{
            "State before": state(before_state),
            "State after": state(after_state),
            Request: operation.request_hash,
            Fingerprint: operation.fingerprint,
            Template: operation.provenance.template_digest,
          }}
        />
        {evidence.map((one) => {
          const hashes = {
            stdout: one.stdout_hash,
            stderr: one.stderr_hash,
            content: one.content_hash,
          };
          const told = Object.entries(hashes).map(
            ([name, hash]) => hash && `${name} ${shortHash(hash)}`,
          );
          return (
            <p key={one.evidence_id} className="meta">
              <span className="chip">{words(one.type)}</span>
              <Exact>
                {[one.path, one.exit_code !== null && `exit ${one.exit_code}`, ...told]
                  .filter(Boolean)
                  .join(" · ") || one.evidence_id}
              </Exact>
              <Ago time={one.observed_at} />
            </p>
          );
        })}
      </Card>
    </>
  );
}
