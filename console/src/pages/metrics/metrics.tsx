import { withQuery } from "../../api/client";
import { useResource } from "../../api/resource";
import type { MetricsReport } from "../../api/types";
import { linkTo, type Route, useTitle } from "../../shell/route";
import { duration, money } from "../../text/format";
import { Prose } from "../../text/text";
import { Empty } from "../../ui/empty";
import { QueryField, TenantField } from "../../ui/filters";
import { Card, PageHead, Tabs } from "../../ui/layout";
import { Loaded, Notice } from "../../ui/notice";
import { Chart, type Layer } from "./chart";
import { AllFigures, Headlines, Shares } from "./figures";
import { Incidents } from "./incidents";

// Each window, with the step of its charts.
const windows = new Map([
  ["1h", "2m"],
  ["24h", "1h"],
  ["7d", "6h"],
  ["30d", "1d"],
]);

const outcomes: Layer[] = [
  { name: "verified", tone: "good", of: (period) => period.verified },
  { name: "failed", tone: "bad", of: (period) => period.failed },
  { name: "unknown", tone: "warn", of: (period) => period.unknown },
  { name: "denied", tone: "info", of: (period) => period.denied },
  {
    name: "other",
    tone: "plain",
    of: ({ operations, verified, failed, unknown, denied }) =>
      Math.max(operations - verified - failed - unknown - denied, 0),
  },
];

function Charts({ report }: { report: MetricsReport }) {
  const { series, cost, blocked_domains } = report;
  const whole = (value: number) => value.toLocaleString("en");
  const priced = (value: number) => money(value, "");
  return (
    <>
      <Card title="Outcomes">
        <Chart
          label="Operations by outcome"
          periods={series}
          layers={outcomes}
          format={whole}
          isCount
        />
      </Card>
      <div className="pair">
        <Card title="Time to ready">
          <Chart
            label="Time to ready"
            periods={series}
            layers={[
              {
                name: "95th percentile",
                tone: "live",
                of: (period) => period.time_to_ready_p95_ms,
              },
            ]}
            format={duration}
            isCount
          />
        </Card>
        <Card title="Cost">
          <Chart
            label="Cost"
            periods={series}
            layers={[{ name: cost.currency, tone: "live", of: (period) => period.cost }]}
            format={priced}
          />
        </Card>
        <Card title="Parts of cost" aside={<b>{money(cost.total, cost.currency)}</b>}>
          <Shares shares={Object.entries(cost.parts)} tone="live" format={priced} />
        </Card>
        <Card title="Most blocked hosts">
          {blocked_domains.length > 0 ? (
            <Shares
              shares={blocked_domains.slice(0, 9).map((one) => [one.host, one.count])}
              tone="bad"
              format={whole}
            />
          ) : (
            <p className="muted">Nothing was blocked in this window.</p>
          )}
        </Card>
      </div>
    </>
  );
}

export function MetricsPage({ query }: { query: Route["query"] }) {
  useTitle("Metrics");
  const { since = "24h", tenant, risk = "", task_set } = query;
  const resource = useResource<MetricsReport>(
    withQuery("v1/report", { since, step: windows.get(since), tenant, risk, task_set }),
    { every: 15_000 },
  );
  const choices = [...windows.keys()].map((name) => {
    return { name, title: name, link: linkTo(["metrics"], { ...query, since: name }) };
  });
  return (
    <>
      <PageHead title="Metrics" about="Correctness, reliability and cost.">
        <TenantField section="metrics" query={query} />
        <QueryField section="metrics" query={query} name="task_set" label="Task set" />
        <select
          aria-label="Risk"
          value={risk}
          onChange={(event) =>
            location.assign(linkTo(["metrics"], { ...query, risk: event.target.value }))
          }
        >
          {["", "low", "medium", "high"].map((name) => (
            <option key={name} value={name}>
              {name || "any"} risk
            </option>
          ))}
        </select>
        <Tabs look="segments" label="Window" choices={choices} current={since} />
      </PageHead>
      <Loaded resource={resource}>
        {(report) => (
          <>
            {report.warnings.map((warning) => (
              <Notice key={warning} tone="warn">
                <Prose>{warning}</Prose>
              </Notice>
            ))}
            <Headlines report={report} />
            {report.incidents.length > 0 && (
              <Incidents incidents={report.incidents} tenant={tenant} />
            )}
            {report.series.some((period) => period.operations > 0 || period.cost > 0) ? (
              <Charts report={report} />
            ) : (
              <Empty icon="metrics" title="Nothing ran in this window">
                Choose a longer one, or fewer filters. An operation's task set is its label{" "}
                <code>task_set</code>.
              </Empty>
            )}
            {report.incidents.length === 0 && <Incidents incidents={[]} />}
            <AllFigures report={report} />
          </>
        )}
      </Loaded>
    </>
  );
}
