import type { Figure, MetricsReport } from "../../api/types";
import { count, duration, money, words } from "../../text/format";
import { Exact, Prose } from "../../text/text";
import { Card } from "../../ui/layout";

/** One without samples has no value, which is not the same as 0. */
function valueText({ value, unit }: Figure, currency: string): string {
  if (value === null) return "–";
  if (unit === "ratio")
    return `${Number((value * 100).toFixed(value > 0.999 || value < 0.001 ? 3 : 1))}%`;
  if (unit === "money") return money(value, currency);
  return unit === "ms" ? duration(value) : value.toLocaleString("en");
}

// With whether anything above 0 calls for attention.
const headlines: [string, string, boolean][] = [
  ["verified_success_rate", "Verified success", false],
  ["false_success_rate", "False success", true],
  ["unresolved_unknowns", "Open unknowns", true],
  ["time_to_ready_p95", "Ready, p95", false],
  ["cost_per_verified_run", "Cost per verified Run", false],
];

export function Headlines({ report }: { report: MetricsReport }) {
  return (
    <div className="headlines">
      {headlines.map(([name, title, shouldBeZero]) => {
        const figure = report.metrics.find((one) => one.name === name);
        return (
          figure && (
            <section
              key={name}
              className={`card ${shouldBeZero && figure.value ? "warn" : ""}`}
              aria-label={title}
              title={figure.formula}
            >
              <h2>{title}</h2>
              <strong>{valueText(figure, report.cost.currency)}</strong>
              <small>{count(figure.samples, "sample")}</small>
            </section>
          )
        );
      })}
    </div>
  );
}

export function AllFigures({ report }: { report: MetricsReport }) {
  return (
    <Card title="All metrics">
      <table className="table">
        <thead>
          <tr>
            <th>Metric</th>
            <th className="number">Value</th>
            <th className="number">Samples</th>
            <th className="wide-only">Formula</th>
          </tr>
        </thead>
        <tbody>
          {report.metrics.map((figure) => (
            <tr key={figure.name}>
              <td className="name">
                <span className="chip">{figure.tier}</span> {words(figure.name)}
              </td>
              <td className="number">
                <b>{valueText(figure, report.cost.currency)}</b>
              </td>
              <td className="number muted">{figure.samples.toLocaleString("en")}</td>
              <td className="wide-only muted">
                <Prose>{figure.formula}</Prose>
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </Card>
  );
}

interface SharesProps {
  shares: [string, number][];
  tone: string;
  format: (value: number) => string;
}

export function Shares({ shares, tone, format }: SharesProps) {
  const most = Math.max(...shares.map(([, value]) => value)) || 1;
  return (
    <div className="shares">
      {shares.map(([name, value]) => (
        <div key={name}>
          <Exact>{name}</Exact>
          <span className={`track ${tone}`}>
            <i style={{ width: `${(value / most) * 100}%` }} />
          </span>
          <span className="number">{format(value)}</span>
        </div>
      ))}
    </div>
  );
}
