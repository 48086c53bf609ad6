import { useState } from "react";
import { withQuery } from "../../api/client";
import { useResource } from "../../api/resource";
import type { EnvironmentKind, EnvironmentRecord } from "../../api/types";
import { linkTo, type Route, useTitle } from "../../shell/route";
import { Exact, Text } from "../../text/text";
import { Badge } from "../../ui/badge";
import { Empty } from "../../ui/empty";
import { hasWords, Search } from "../../ui/filters";
import { Icon } from "../../ui/icon";
import { Ago, PageHead, Tabs, useFirst } from "../../ui/layout";
import { Loaded } from "../../ui/notice";

const mostListed = 500;

export function kindOf({ spec }: EnvironmentRecord): EnvironmentKind {
  return typeof spec === "string" ? "code" : spec.kind;
}

function Rows({ environments }: { environments: EnvironmentRecord[] }) {
  const [shown, more] = useFirst(environments, 100);
  return (
    <div className="rows">
      {shown.map((one) => (
        <a key={one.environment_id} data-row href={linkTo(["environments", one.environment_id])}>
          <span className="tile">
            <Icon name={kindOf(one)} />
          </span>
          <span className="main">
            <b>
              <Exact>{one.name || one.environment_id}</Exact>
            </b>
            <small>
              <Text>
                {[kindOf(one), one.provider, one.subject, one.problem].filter(Boolean).join(" · ")}
              </Text>
            </small>
          </span>
          <Badge status={one.state} />
          <Ago time={one.created_at} />
        </a>
      ))}
      {more}
    </div>
  );
}

export function EnvironmentsPage({ query }: { query: Route["query"] }) {
  useTitle("Environments");
  const [wanted, setWanted] = useState("");
  const { state = "" } = query;
  const resource = useResource<EnvironmentRecord[]>(
    withQuery("v1/environments", { state, living: state ? null : true, limit: mostListed }),
    { every: 3000 },
  );
  const fits = (one: EnvironmentRecord) =>
    (state || one.state !== "destroyed") &&
    hasWords(
      [one.name, one.environment_id, one.subject, one.provider, kindOf(one)].join(" "),
      wanted,
    );
  const choices = ["", "ready", "paused", "stopped", "quarantined", "destroyed"].map((name) => {
    return { name, title: name || "living", link: linkTo(["environments"], { state: name }) };
  });
  return (
    <>
      <PageHead
        title="Environments"
        about="Sandboxes that live on. Open one for a shell, or to see its screen."
      >
        <Search label="Filter" value={wanted} onChange={setWanted} />
      </PageHead>
      <Tabs look="segments" label="State" choices={choices} current={state} />
      <Loaded resource={resource}>
        {(all) => (
          <>
            {all.some(fits) ? (
              <Rows environments={all.filter(fits)} />
            ) : wanted || state ? (
              <Empty icon="search" title="Nothing here fits" />
            ) : (
              <Empty
                icon="environments"
                title="No living environments"
                command="provost env create --name dev --workspace ."
              >
                One keeps its files and processes from one command to the next.
              </Empty>
            )}
            {all.length >= mostListed && <small>These are among the newest {mostListed}.</small>}
          </>
        )}
      </Loaded>
    </>
  );
}
