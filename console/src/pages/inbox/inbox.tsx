import { useEffect } from "react";
import { linkTo, type Route, useTitle } from "../../shell/route";
import { subjectOf } from "../../text/format";
import { Exact, Text } from "../../text/text";
import { Badge } from "../../ui/badge";
import { Empty } from "../../ui/empty";
import { TenantField } from "../../ui/filters";
import { Ago, PageHead } from "../../ui/layout";
import { ProblemNotice } from "../../ui/notice";
import { ApprovalPanel } from "./approval";
import { OutcomePanel } from "./outcome";
import { mostWaiting, type Waiting } from "./waiting";

export function InboxPage({ route, waiting }: { route: Route; waiting: Waiting }) {
  useTitle("Inbox");
  const [, kind, id] = route.segments;
  const { tenant } = route.query;
  const approvals = waiting.approvals.map((one) => ({
    ...one,
    id: one.approval_id,
    link: linkTo(["inbox", "approvals", one.approval_id], { tenant }),
    badge: <Badge status={one.decision.risk}>{`${one.decision.risk} risk`}</Badge>,
    about: subjectOf(one.identity),
  }));
  const outcomes = waiting.outcomes.map((one) => ({
    ...one,
    id: one.operation_id,
    link: linkTo(["inbox", "outcomes", one.operation_id], { tenant }),
    badge: <Badge status={one.state} />,
    about: one.operation_id,
  }));
  // The choice is in the address, so nothing that arrives or goes can take its place unseen.
  const first = (approvals[0] ?? outcomes[0])?.link;
  useEffect(() => {
    if (!id && first) location.replace(first);
  }, [id, first]);

  const list = (title: string, items: typeof approvals | typeof outcomes) =>
    items.length > 0 && (
      <>
        <h3>{title}</h3>
        <div className="rows">
          {items.map((item) => (
            <a key={item.id} href={item.link} data-row="follows" aria-current={item.id === id}>
              <span className="main">
                <Exact>{item.command.slice(0, 200)}</Exact>
                <small>
                  <Ago time={item.created_at} /> · <Text>{item.about}</Text>
                </small>
              </span>
              {item.badge}
            </a>
          ))}
        </div>
        {items.length >= mostWaiting && <small>These are the newest {mostWaiting}.</small>}
      </>
    );
  const nothing = waiting.isLoaded && !first && (
    <Empty icon="check" title="Nothing waits for you">
      An action comes here when policy asks for approval, or when its reply was lost and only a
      person can tell what happened.
    </Empty>
  );
  return (
    <>
      <PageHead
        title="Inbox"
        about="Approvals to give, and outcomes that only a person can settle."
      >
        <TenantField section="inbox" query={route.query} />
      </PageHead>
      <ProblemNotice problem={waiting.problem} />
      {id ? (
        <div className="inbox">
          <div className="stack">
            {list("Approvals", approvals)}
            {list("Unknown outcomes", outcomes)}
            {nothing}
          </div>
          <div className="stack">
            {kind === "approvals" ? (
              <ApprovalPanel key={id} id={id} tenant={tenant} />
            ) : (
              <OutcomePanel key={id} id={id} />
            )}
          </div>
        </div>
      ) : (
        nothing
      )}
    </>
  );
}
