import { path, post, withQuery } from "../../api/client";
import type { ReportedIncident } from "../../api/types";
import { linkTo } from "../../shell/route";
import { count, duration, words } from "../../text/format";
import { Exact, Text } from "../../text/text";
import { Badge } from "../../ui/badge";
import { Confirmed } from "../../ui/dialog";
import { Ago, Card, useFirst } from "../../ui/layout";

function Incident({ incident, tenant }: { incident: ReportedIncident; tenant?: string }) {
  const { reach, ended_at } = incident;
  const reached = [
    count(reach.operations, "operation"),
    count(reach.runs, "Run"),
    count(reach.environments, "environment"),
    count(reach.subjects, "subject"),
  ];
  const close = () => post(withQuery(path`v1/incidents/${incident.incident_id}/close`, { tenant }));
  return (
    <div>
      <Badge status={ended_at ? "closed" : "open"} />
      <span className="main">
        <span>
          <b>{words(incident.kind)}</b> <Text>{incident.note}</Text>
        </span>
        <small>
          Began <Ago time={incident.started_at} />, lasted {duration(incident.exposure_ms)}
          {ended_at ? "" : " so far"}, and reached {reached.join(", ")}.
        </small>
        <span className="meta">
          {incident.operation_ids.slice(0, 5).map((id) => (
            <a key={id} href={linkTo(["operations", id])}>
              <Exact>{id}</Exact>
            </a>
          ))}
        </span>
      </span>
      {!ended_at && (
        <Confirmed label="Close incident" title="Has the exposure ended?" act={close}>
          <p>Its duration is then counted up to now.</p>
        </Confirmed>
      )}
    </div>
  );
}

export function Incidents({
  incidents,
  tenant,
}: {
  incidents: ReportedIncident[];
  tenant?: string;
}) {
  const [shown, more] = useFirst(incidents, 20);
  return (
    <Card title="Incidents">
      {shown.length > 0 ? (
        <div className="rows wrapping">
          {shown.map((incident) => (
            <Incident key={incident.incident_id} incident={incident} tenant={tenant} />
          ))}
          {more}
        </div>
      ) : (
        <p className="muted">
          None was recorded in this window. Whoever finds a breach records it with{" "}
          <code>provost incident open KIND</code>.
        </p>
      )}
    </Card>
  );
}
