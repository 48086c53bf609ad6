import type { NetworkEvent, OperationRecord } from "../../api/types";
import { linkTo } from "../../shell/route";
import { bytes } from "../../text/format";
import { Exact, Prose, Text } from "../../text/text";
import { Badge } from "../../ui/badge";
import { Empty } from "../../ui/empty";
import { numbered, useFirst } from "../../ui/layout";

function accountOf(event: NetworkEvent): string {
  const { package: fetched, secrets } = event;
  return [
    `rule \`${event.rule}\``,
    event.reason,
    event.hint && `to allow it: \`${event.hint}\``,
    secrets.length > 0 && `with the secret ${secrets.join(", ")}`,
    fetched && `${fetched.name} ${fetched.version}`,
    event.check !== null && "by a check",
  ]
    .filter(Boolean)
    .join(" · ");
}

export function Network({ operation }: { operation: OperationRecord }) {
  const blockedFirst = operation.network_events.toSorted(
    (a, b) => Number(a.allowed) - Number(b.allowed),
  );
  const [events, more] = useFirst(blockedFirst, 200);
  const requests = operation.page?.requests ?? [];
  if (events.length + requests.length + operation.held.length === 0) {
    return (
      <Empty icon="browser" title="No connections">
        Each one that the gateway allows or blocks is listed here once the operation has ended.
      </Empty>
    );
  }
  return (
    <div className="rows wrapping">
      {operation.held.map((held) => (
        <a key={held.operation_id} data-row href={linkTo(["operations", held.operation_id])}>
          <span className="status">
            <Badge status="pending">held</Badge>
          </span>
          <span className="main">
            <Exact>{`${held.capability} ${held.target}`}</Exact>
          </span>
          <Badge status={held.state} />
        </a>
      ))}
      {numbered(events).map(([at, event]) => (
        <div key={at}>
          <span className="status">
            <Badge status={event.allowed ? "allowed" : "blocked"} />
          </span>
          <span className="main">
            <Exact>
              {`${event.method ?? ""} ${event.host}:${event.port}${event.path ?? ""}`.trim()}
            </Exact>
            <small>
              <Prose>{accountOf(event)}</Prose>
            </small>
          </span>
          {event.count > 1 && <span className="chip">{event.count}×</span>}
          {event.bytes_sent + event.bytes_received > 0 && (
            <small>
              ↑ {bytes(event.bytes_sent)} ↓ {bytes(event.bytes_received)}
            </small>
          )}
        </div>
      ))}
      {more}
      {numbered(requests).map(([at, request]) => (
        <div key={at}>
          <span className="status">
            <Badge status="page">page says</Badge>
          </span>
          <span className="main">
            <Exact>{`${request.method} ${request.url}`}</Exact>
          </span>
          <Text>{String(request.status ?? request.failure)}</Text>
        </div>
      ))}
    </div>
  );
}
