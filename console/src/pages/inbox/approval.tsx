// What a person says yes to. Nothing here is cut short.
import { path, post, withQuery } from "../../api/client";
import { useResource } from "../../api/resource";
import type { Approval, ApprovalNeed, Vote } from "../../api/types";
import { useCaller } from "../../shell/caller";
import { linkTo } from "../../shell/route";
import { count, subjectOf, withoutBlanks } from "../../text/format";
import { Exact, Prose, Text } from "../../text/text";
import { Badge } from "../../ui/badge";
import { Confirmed } from "../../ui/dialog";
import { Ago, Facts, Json, numbered } from "../../ui/layout";
import { Loaded, Notice } from "../../ui/notice";
import { commandOf } from "../operation/command";

function needOf(need: ApprovalNeed): string {
  const group = need.group && ` of the group ${need.group}`;
  return `${count(need.count, "approver")}${group}${need.signed_in ? ", signed in" : ""}`;
}

function VoteLine({ vote }: { vote: Vote }) {
  const [issuer] = vote.identity.issuers;
  const line = [
    subjectOf(vote.identity),
    issuer && ` (counts as ${issuer}, who issued the token)`,
    vote.comment && `: ${vote.comment}`,
    vote.lapsed && `; it no longer counts: ${vote.lapsed}`,
  ];
  return (
    <p>
      <Badge status={vote.lapsed ? "lapsed" : vote.approves ? "approved" : "denied"} />{" "}
      <Text>{line.filter(Boolean).join("")}</Text>
    </p>
  );
}

function Cautions({ approval, command }: { approval: Approval; command: string }) {
  const lines = command.split("\n").length;
  const { action } = approval.proposal;
  const asked = JSON.stringify([action, approval.target, approval.requests]);
  const cautions = [
    approval.unrecoverable && `It cannot be undone: ${approval.unrecoverable}`,
    lines > 1 && `It has ${lines} lines. Read to its end.`,
    approval.streams_input && "Its caller streams its input, which cannot be shown.",
    action.type === "call" &&
      action.request?.exact === false &&
      "This is not what a capability would send, so rules on arguments could not judge it. Read the request itself.",
    /[^ -~]/.test(asked) &&
      "It has characters outside ASCII. Some look like others, and those that do not show are marked.",
    ...approval.unpinned.map((files) => `These can still change: ${files}`),
  ].filter((caution): caution is string => Boolean(caution));
  return cautions.map((caution) => (
    <Notice key={caution} tone="warn">
      <Prose>{caution}</Prose>
    </Notice>
  ));
}

function Decision({
  approval,
  command,
  tenant,
}: {
  approval: Approval;
  command: string;
  tenant?: string;
}) {
  const { decides } = useCaller();
  const send = (verb: string, body?: object) =>
    post(withQuery(path`v1/approvals/${approval.approval_id}/${verb}`, { tenant }), body);
  const question = (
    <>
      <pre className="block">
        <Exact>{command}</Exact>
      </pre>
      <label>
        Comment, for the audit log
        <input name="comment" maxLength={500} autoComplete="off" />
      </label>
    </>
  );
  if (approval.state !== "pending") return null;
  return (
    <div className="actions decision">
      {decides ? (
        <>
          <Confirmed
            label="Approve"
            title="Approve exactly this?"
            kind="primary"
            shortcut="a"
            act={(body) => send("approve", body)}
          >
            {question}
          </Confirmed>
          <Confirmed
            label="Deny"
            title="Deny this?"
            kind="danger"
            shortcut="d"
            act={(body) => send("deny", body)}
          >
            {question}
          </Confirmed>
        </>
      ) : (
        <Confirmed
          label="Withdraw"
          title="Withdraw this request?"
          kind="danger"
          act={() => send("withdraw")}
        >
          <p>It will not run.</p>
        </Confirmed>
      )}
      <small>
        Expires <Ago time={approval.expires_at} />
      </small>
    </div>
  );
}

function Particulars({ approval, tenant }: { approval: Approval; tenant?: string }) {
  const { identity, decision, proposal, environment_id } = approval;
  const isOwnTenant = useCaller().identity.tenant === identity.tenant;
  const { action } = proposal;
  const request = action.type === "call" ? action.request : null;
  const command = action.type === "exec" ? commandOf(action) : approval.command;
  const link = (section: string, id: string) =>
    isOwnTenant && id ? <a href={linkTo([section, id])}>{id}</a> : id;
  return (
    <section className="card" aria-label="Approval">
      <header>
        <h2>
          <Text>{subjectOf(identity)}</Text> asks to
        </h2>
        <Badge status={approval.state} />
      </header>
      <Cautions approval={approval} command={command} />
      <pre className="block asked">
        <Exact>{command}</Exact>
      </pre>
      <Facts
        facts={{
          Target: approval.target,
          Tier: approval.tier,
          "Would send": approval.requests.join("\n"),
          Headers: request?.headers.join("\n"),
          Body: request?.body,
          "Caught from": request?.sent_by,
          Why: <Prose>{`${decision.risk} risk; ${decision.reason}`}</Prose>,
          Needs: <Text>{decision.approvals.map(needOf).join(", and ") || "1 approver"}</Text>,
          Contributors: approval.contributors.join(", "),
          Operation: link("operations", approval.operation_id),
          Environment: link("environments", environment_id),
          Votes: numbered(approval.votes).map(([at, vote]) => <VoteLine key={at} vote={vote} />),
          Outcome: approval.reason && <Prose>{approval.reason}</Prose>,
        }}
      />
      <details open>
        <summary>The whole proposal</summary>
        <Json value={withoutBlanks(proposal)} />
      </details>
      <Decision approval={approval} command={command} tenant={tenant} />
    </section>
  );
}

export function ApprovalPanel({ id, tenant }: { id: string; tenant?: string }) {
  const resource = useResource<Approval>(withQuery(path`v1/approvals/${id}`, { tenant }), {
    every: 2500,
  });
  return (
    <Loaded resource={resource}>
      {(approval) => <Particulars approval={approval} tenant={tenant} />}
    </Loaded>
  );
}
