// The API's objects. Those that the SDK has no use for are written out here.
export type * from "../../../sdk/typescript/types";

export interface AuditRecord {
  sequence: number;
  time: string;
  event: string;
  payload?: Record<string, unknown> | null;
  hash: string;
  previous_hash: string;
}

export interface AuditVerification {
  intact: boolean;
  tenant: string;
  records: number;
  erased: number;
  head: { sequence: number; hash: string; time: string; key_id: string } | null;
  timestamps: number;
  line: number | null;
  problem: string | null;
}

export interface Figure {
  name: string;
  tier: string;
  formula: string;
  unit: "ratio" | "count" | "ms" | "money";
  value: number | null;
  samples: number;
}

export interface Period {
  start: string;
  operations: number;
  verified: number;
  failed: number;
  denied: number;
  unknown: number;
  time_to_ready_p95_ms: number | null;
  cost: number;
}

export interface ReportedIncident {
  incident_id: string;
  kind: string;
  started_at: string;
  ended_at: string | null;
  exposure_ms: number;
  operation_ids: string[];
  reach: { operations: number; runs: number; environments: number; subjects: number };
  note: string;
}

export interface MetricsReport {
  metrics: Figure[];
  cost: {
    currency: string;
    parts: Record<string, number>;
    total: number;
    verified_runs: number;
    per_verified_run: number | null;
  };
  blocked_domains: { host: string; count: number }[];
  incidents: ReportedIncident[];
  series: Period[];
  warnings: string[];
}
