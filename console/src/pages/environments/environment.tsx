import { path, post, request, withQuery } from "../../api/client";
import { useAction, useResource } from "../../api/resource";
import type { EnvironmentRecord, OperationSummary } from "../../api/types";
import { useCaller } from "../../shell/caller";
import { linkTo, useTitle } from "../../shell/route";
import { duration, withoutBlanks } from "../../text/format";
import { Exact, Prose, Text } from "../../text/text";
import { Badge } from "../../ui/badge";
import { Confirmed } from "../../ui/dialog";
import { Empty } from "../../ui/empty";
import { Icon } from "../../ui/icon";
import { Ago, Card, Facts, Json, Tabs } from "../../ui/layout";
import { Loaded, Notice, ProblemNotice } from "../../ui/notice";
import { OperationRows } from "../runs";
import { kindOf } from "./list";
import { Screen } from "./screen";
import { ShellPanel } from "./shell_panel";

type Props = { environment: EnvironmentRecord };

function Head({ environment }: Props) {
  const { environment_id: id, state, name } = environment;
  const { run, isBusy, problem } = useAction();
  const mayChange = useCaller().proposes && environment.purpose === "living";
  const button = (label: string, verb: string) => (
    <button
      type="button"
      disabled={isBusy}
      onClick={() => run(() => post(path`v1/environments/${id}/${verb}`))}
    >
      {label}
    </button>
  );
  const destroy = () => request(path`v1/environments/${id}`, { method: "DELETE" });
  return (
    <>
      <header className="page-head">
        <div>
          <p className="crumbs">
            <a href={linkTo(["environments"])} data-key="u">
              Environments
            </a>
            <Icon name="forward" />
            <Exact>{id}</Exact>
          </p>
          <h1>
            <Text>{name || `A ${kindOf(environment)} environment`}</Text>
          </h1>
          <p className="meta">
            <Badge status={state} />
            <span>{kindOf(environment)}</span>
            <Text>{environment.subject}</Text>
            <Ago time={environment.created_at} />
          </p>
        </div>
        {mayChange && state !== "destroyed" && (
          <div className="actions">
            {state === "ready" && button("Pause", "pause")}
            {(state === "paused" || state === "stopped") && button("Resume", "resume")}
            <Confirmed
              label="Destroy"
              title="Destroy this environment?"
              kind="danger"
              act={destroy}
            >
              <p>Its processes end. What it has changed is saved as its terms say.</p>
            </Confirmed>
          </div>
        )}
      </header>
      <ProblemNotice problem={problem} />
      {environment.problem && (
        <Notice tone="bad">
          <Prose>{environment.problem}</Prose>
        </Notice>
      )}
    </>
  );
}

function Activity({ environment: { environment_id: id } }: Props) {
  const limit = 30;
  const resource = useResource<OperationSummary[]>(
    withQuery("v1/operations", { environment: id, limit }),
    { every: 2000 },
  );
  return (
    <Loaded resource={resource}>
      {(operations) => (
        <>
          {operations.length > 0 ? (
            <OperationRows operations={operations} />
          ) : (
            <Empty icon="runs" title="Nothing has run in it" />
          )}
          {operations.length === limit && (
            <a href={linkTo(["runs"], { environment: id })}>All its operations</a>
          )}
        </>
      )}
    </Loaded>
  );
}

function About({ environment }: Props) {
  const { boundary, workspace, time_to_ready_ms, expires_at, last_active_at } = environment;
  return (
    <Card title="About it">
      <Facts
        facts={{
          Provider: `${environment.provider}, ${boundary.isolation}`,
          System: environment.os,
          Network: boundary.network,
          Workspace: `${workspace.base} ${workspace.base_path}`,
          Ports: environment.ports.map(({ port, url }) => `${port} at ${url}`).join("\n"),
          Limits: boundary.limits.map(({ name, value }) => `${name} ${value}`).join(", "),
          "Ready after": time_to_ready_ms !== null && duration(time_to_ready_ms),
          "Last active": last_active_at && <Ago time={last_active_at} />,
          Expires: expires_at && <Ago time={expires_at} />,
          "Stopped for": environment.stop_reason,
          "Ended for": environment.end_reason,
        }}
      />
      <Json value={withoutBlanks(environment.spec)} />
    </Card>
  );
}

function Panels({ environment, tab }: Props & { tab?: string }) {
  const { proposes, seesScreens } = useCaller();
  const { environment_id: id, spec } = environment;
  const isLiving = environment.purpose === "living" && environment.state !== "destroyed";
  const hasProfile = typeof spec !== "string" && spec.profile !== "";
  const titles = {
    ...(isLiving && seesScreens && kindOf(environment) !== "code" && { screen: "Screen" }),
    ...(isLiving && proposes && !hasProfile && { terminal: "Terminal" }),
    activity: "Activity",
    details: "Details",
  };
  const choices = Object.entries(titles).map(([name, title]) => {
    return { name, title, link: linkTo(["environments", id, name]) };
  });
  const current = (choices.find(({ name }) => name === tab) ?? choices[0])?.name ?? "";
  return (
    <>
      <Tabs label="Parts of the environment" choices={choices} current={current} />
      {current === "screen" && <Screen environment={environment} />}
      {"terminal" in titles && (
        // The shell lives on behind the other tabs.
        <div className="stack" hidden={current !== "terminal"}>
          <ShellPanel environment={id} />
        </div>
      )}
      {current === "activity" && <Activity environment={environment} />}
      {current === "details" && <About environment={environment} />}
    </>
  );
}

export function EnvironmentPage({ id, tab }: { id: string; tab?: string }) {
  const resource = useResource<EnvironmentRecord>(path`v1/environments/${id}`, { every: 2500 });
  useTitle(resource.value?.name || id);
  return (
    <Loaded resource={resource}>
      {(environment) => (
        <>
          <Head environment={environment} />
          <Panels environment={environment} tab={tab} />
        </>
      )}
    </Loaded>
  );
}
