// What waits for a person, oldest first.
import { type Problem, withQuery } from "../../api/client";
import { useResource } from "../../api/resource";
import type { Approval, OperationSummary } from "../../api/types";
import { useCaller } from "../../shell/caller";

export const mostWaiting = 200;

export interface Waiting {
  approvals: Approval[];
  outcomes: OperationSummary[];
  isLoaded: boolean;
  problem?: Problem;
}

export function useWaiting(tenant?: string): Waiting {
  const { identity } = useCaller();
  const limit = mostWaiting;
  const polling = { every: 2500 };
  // Not even the owner reads another tenant's operations.
  const inState = (state: string) =>
    tenant && tenant !== identity.tenant ? null : withQuery("v1/operations", { state, limit });
  const approvals = useResource<Approval[]>(
    withQuery("v1/approvals", { state: "pending", limit, tenant }),
    polling,
  );
  const unknown = useResource<OperationSummary[]>(inState("unknown"), polling);
  const handed = useResource<OperationSummary[]>(inState("needs_human"), polling);
  // One that has just changed its state can be in both.
  const outcomes = new Map(
    [...(unknown.value ?? []), ...(handed.value ?? [])].map((one) => [one.operation_id, one]),
  );
  return {
    approvals: (approvals.value ?? []).toReversed(),
    outcomes: [...outcomes.values()].sort((a, b) => a.created_at.localeCompare(b.created_at)),
    isLoaded: approvals.value !== undefined,
    problem: approvals.problem ?? unknown.problem ?? handed.problem,
  };
}
