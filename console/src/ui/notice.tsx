import type { ReactNode } from "react";
import type { Problem } from "../api/client";
import type { Resource } from "../api/resource";
import { Prose } from "../text/text";
import type { Tone } from "./badge";
import { Icon } from "./icon";

interface Props {
  tone: Tone;
  title?: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function Notice({ tone, title, action, children }: Props) {
  const icon = tone === "good" ? "check" : tone === "bad" || tone === "warn" ? "warning" : "info";
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon name={icon} />
      <div>
        {title && <strong>{title}</strong>}
        {children}
      </div>
      {action}
    </div>
  );
}

const titles: Record<number, string> = {
  0: "No connection",
  401: "Not signed in",
  403: "Not allowed",
  404: "Not found",
  503: "Not available",
};

export function ProblemNotice({ problem }: { problem?: Problem }) {
  if (!problem) return null;
  return (
    <Notice tone="bad" title={titles[problem.status] ?? "That did not work"}>
      <Prose>{problem.message}</Prose>
    </Notice>
  );
}

interface LoadedProps<Value> {
  resource: Resource<Value>;
  children: (value: Value) => ReactNode;
}

/** What has come, below what went wrong since. */
export function Loaded<Value>({ resource: { value, problem }, children }: LoadedProps<Value>) {
  return (
    <>
      <ProblemNotice problem={problem} />
      {value !== undefined && children(value)}
      {value === undefined && !problem && <div className="loading">Loading…</div>}
    </>
  );
}
