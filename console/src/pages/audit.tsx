import { useState } from "react";
import { get, request, withQuery } from "../api/client";
import { useAction, useResource } from "../api/resource";
import type { AuditRecord, AuditVerification } from "../api/types";
import { linkTo, type Route, useTitle } from "../shell/route";
import { count, shortHash } from "../text/format";
import { Exact, Text } from "../text/text";
import { toneOf } from "../ui/badge";
import { Empty } from "../ui/empty";
import { hasWords, Pager, Search, TenantField } from "../ui/filters";
import { Ago, Download, Facts, Json, PageHead } from "../ui/layout";
import { Loaded, Notice, ProblemNotice } from "../ui/notice";

const pageSize = 100;

async function readRecords(target: string, signal: AbortSignal): Promise<AuditRecord[]> {
  const lines = (await (await request(target, { signal })).text()).split("\n").filter(Boolean);
  return lines.map((line) => JSON.parse(line)).reverse();
}

function Verification({ tenant }: { tenant?: string }) {
  const [report, setReport] = useState<AuditVerification>();
  const { run, isBusy, problem } = useAction();
  const verify = () =>
    run(async () => {
      setReport(undefined);
      setReport(await get(withQuery("v1/audit/verification", { tenant })));
    });
  const button = (
    <button
      type="button"
      className={report ? "" : "primary"}
      data-key="v"
      disabled={isBusy}
      onClick={verify}
    >
      {isBusy ? "Verifying…" : "Verify"}
    </button>
  );
  if (!report) {
    return (
      <>
        <ProblemNotice problem={problem} />
        <Notice tone="plain" title="Not verified yet" action={button}>
          The daemon recomputes every hash and checks the signed head. For a proof that does not
          rest on it, export the log and run <code>provost audit verify FILE</code> elsewhere.
        </Notice>
      </>
    );
  }
  const { head, erased, timestamps } = report;
  const account = [
    `${count(report.records, "record")} form one chain`,
    head && `its head ${shortHash(head.hash)} is signed`,
    erased > 0 && `${count(erased, "payload")} erased by retention`,
    timestamps > 0 && count(timestamps, "time stamp"),
  ];
  return report.intact ? (
    <Notice tone="good" title="The log is intact" action={button}>
      {account.filter(Boolean).join(", ")}.
    </Notice>
  ) : (
    <Notice
      tone="bad"
      title={`The log is not intact, at line ${report.line ?? "?"}`}
      action={button}
    >
      <Text>{report.problem ?? ""}</Text>
    </Notice>
  );
}

function gistOf({ payload }: AuditRecord): string {
  if (!payload) return "its payload has been erased";
  const telling = [
    "command",
    "subject",
    "user",
    "name",
    "reason",
    "operation_id",
    "environment_id",
    "token_id",
    "policy_version",
  ];
  const texts = telling
    .map((key) => payload[key])
    .filter((value) => value && typeof value === "string");
  return texts.slice(0, 3).join(" · ").slice(0, 300);
}

function Entry({ record }: { record: AuditRecord }) {
  const [isOpen, setOpen] = useState(false);
  const operation = record.payload?.operation_id;
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary data-row>
        <span className="sequence">{record.sequence}</span>
        <span className={`event ${toneOf(record.event.replace(/.*\./, ""))}`}>
          <Exact>{record.event}</Exact>
        </span>
        <small className="main">
          <Text>{gistOf(record)}</Text>
        </small>
        <Ago time={record.time} />
      </summary>
      {isOpen && (
        <div className="stack">
          <Facts
            facts={{
              Time: record.time,
              Hash: record.hash,
              Follows: record.previous_hash,
              Operation: typeof operation === "string" && operation && (
                <a href={linkTo(["operations", operation])}>
                  <Exact>{operation}</Exact>
                </a>
              ),
            }}
          />
          <Json value={record.payload ?? null} />
        </div>
      )}
    </details>
  );
}

export function AuditPage({ query }: { query: Route["query"] }) {
  useTitle("Audit");
  const { tenant, before } = query;
  const [wanted, setWanted] = useState("");
  const resource = useResource(
    withQuery("v1/audit/records", { tenant, before_sequence: before, limit: pageSize }),
    { read: readRecords, every: before ? 0 : 5000 },
  );
  const oldest = resource.value?.at(-1)?.sequence ?? 0;
  const fits = (record: AuditRecord) =>
    hasWords(`${record.event} ${JSON.stringify(record.payload)}`, wanted);
  return (
    <>
      <PageHead title="Audit" about="Every decision and change, in one signed hash chain.">
        <TenantField section="audit" query={query} />
        <Search label="Filter this page" value={wanted} onChange={setWanted} />
        <Download target={withQuery("v1/audit", { tenant })} name="audit.jsonl">
          Export
        </Download>
      </PageHead>
      {resource.value && <Verification key={tenant} tenant={tenant} />}
      <Loaded resource={resource}>
        {(records) =>
          records.some(fits) ? (
            <div className="rows audit">
              {records.filter(fits).map((record) => (
                <Entry key={record.sequence} record={record} />
              ))}
            </div>
          ) : (
            <Empty icon="audit" title={wanted ? "Nothing on this page fits" : "The log is empty"} />
          )
        }
      </Loaded>
      <Pager
        newest={before && linkTo(["audit"], { tenant })}
        older={oldest > 1 ? linkTo(["audit"], { tenant, before: oldest }) : undefined}
      />
    </>
  );
}
