import { useState } from "react";
import { withQuery } from "../api/client";
import { useResource } from "../api/resource";
import type { OperationSummary } from "../api/types";
import { linkTo, type Route, useTitle } from "../shell/route";
import { words } from "../text/format";
import { Exact, Text } from "../text/text";
import { Badge, outcomeOf } from "../ui/badge";
import { Empty } from "../ui/empty";
import { hasWords, Pager, Search } from "../ui/filters";
import { Icon } from "../ui/icon";
import { Ago, PageHead, Tabs } from "../ui/layout";
import { Loaded } from "../ui/notice";

const pageSize = 100;
const states = ["", "running", "awaiting_approval", "completed", "denied", "cancelled", "unknown"];
const scopes = { run_id: "Run", environment: "Environment", label: "Label" } as const;

export function OperationRows({ operations }: { operations: OperationSummary[] }) {
  return (
    <div className="rows">
      {operations.map((one) => (
        <a key={one.operation_id} data-row href={linkTo(["operations", one.operation_id])}>
          <span className="status">
            <Badge status={outcomeOf(one)} />
          </span>
          <span className="main">
            <Exact>{one.command.slice(0, 300)}</Exact>
            <small>
              <Text>{[one.operation_id, one.target].filter(Boolean).join(" · ")}</Text>
            </small>
          </span>
          {Object.entries(one.labels)
            .slice(0, 2)
            .map(([name, value]) => (
              <span key={name} className="chip wide-only">
                <Text>{`${name}=${value}`}</Text>
              </span>
            ))}
          <Ago time={one.created_at} />
        </a>
      ))}
    </div>
  );
}

export function RunsPage({ query }: { query: Route["query"] }) {
  useTitle("Runs");
  const [wanted, setWanted] = useState("");
  const { state = "", before, run_id, environment, label } = query;
  const scope = { run_id, environment, label };
  const listed = (more: object) =>
    withQuery("v1/operations", { ...scope, limit: pageSize, ...more });
  const page = useResource<OperationSummary[]>(listed({ state, before }), { every: 1500 });
  // What has run for long would otherwise be off the page.
  const running = useResource<OperationSummary[]>(
    state || before ? null : listed({ state: "running" }),
    { every: 1500 },
  );
  const fits = (one: OperationSummary) => {
    const labels = Object.entries(one.labels).map((pair) => pair.join("="));
    const texts = [one.operation_id, one.run_id, one.command, one.target, outcomeOf(one)];
    return hasWords([...texts, ...labels].join(" "), wanted);
  };
  const all = page.value ?? [];
  const offPage = (running.value ?? []).filter(
    (one) => !all.some((other) => other.operation_id === one.operation_id),
  );
  const isLive = (one: OperationSummary) => !state && !before && one.state === "running";
  const live = [...all, ...offPage].filter(isLive).filter(fits);
  const others = all.filter((one) => !isLive(one) && fits(one));
  const asId = /^[\w.:-]+$/.test(wanted.trim()) && linkTo(["operations", wanted.trim()]);
  const isEmpty = live.length + others.length === 0;
  const isFiltered = Boolean(wanted || state || before || run_id || environment || label);

  return (
    <>
      <PageHead title="Runs" about="Every action that was proposed, as it happens.">
        <Search
          label="Filter, or paste an id"
          value={wanted}
          onChange={setWanted}
          onEnter={isEmpty && asId ? () => location.assign(asId) : undefined}
        />
      </PageHead>
      <div className="actions">
        <Tabs
          look="segments"
          label="State"
          current={state}
          choices={states.map((name) => ({
            name,
            title: words(name || "all"),
            link: linkTo(["runs"], { ...scope, state: name }),
          }))}
        />
        {Object.entries(scopes).map(([key, title]) =>
          query[key] ? (
            <a key={key} className="chip" href={linkTo(["runs"], { ...scope, state, [key]: null })}>
              {title} <Exact>{query[key]}</Exact> <Icon name="cross" />
            </a>
          ) : null,
        )}
      </div>
      <Loaded resource={page}>
        {() => (
          <>
            {live.length > 0 && <h3>Running now</h3>}
            {live.length > 0 && <OperationRows operations={live} />}
            {live.length > 0 && others.length > 0 && <h3>Recent</h3>}
            {others.length > 0 && <OperationRows operations={others} />}
            {isEmpty && isFiltered && (
              <Empty icon="search" title="Nothing here fits">
                {asId && <a href={asId}>Open the operation with this id. </a>}
                {wanted && `The filter searches the ${pageSize} operations of this page.`}
              </Empty>
            )}
            {isEmpty && !isFiltered && (
              <Empty
                icon="runs"
                title="Nothing has run yet"
                command="provost run --check 'test -s hi' -- sh -c 'echo hi >hi'"
              >
                Each command, call and click of an agent shows up here. Try one:
              </Empty>
            )}
            <Pager
              newest={before && linkTo(["runs"], { ...scope, state })}
              older={
                all.length === pageSize
                  ? linkTo(["runs"], { ...scope, state, before: all.at(-1)?.operation_id })
                  : undefined
              }
            />
          </>
        )}
      </Loaded>
    </>
  );
}
