// Stacked bars over time, with the same figures as a table.
import { useEffect, useRef, useState } from "react";
import type { Period } from "../../api/types";

export interface Layer {
  name: string;
  tone: string;
  of: (period: Period) => number | null;
}

interface Props {
  label: string;
  periods: Period[];
  layers: Layer[];
  format: (value: number) => string;
  isCount?: boolean;
}

const height = 190;
const top = 10;
const bottom = height - 24;

/** The least round step of which four reach `most`. */
function stepFor(most: number, isCount: boolean): number {
  if (most <= 0) return 1;
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = ([1, 2, 5].find((factor) => factor * power * 4 >= most) ?? 10) * power;
  return isCount ? Math.max(step, 1) : step;
}

function useWidth() {
  const element = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return [element, width] as const;
}

export function Chart({ label, periods, layers, format, isCount = false }: Props) {
  const [element, width] = useWidth();
  const [pointed, setPointed] = useState<number>();
  const sumOf = (period: Period, some: Layer[]) =>
    some.reduce((sum, layer) => sum + (layer.of(period) ?? 0), 0);
  const most = Math.max(0, ...periods.map((period) => sumOf(period, layers)));
  const step = stepFor(most, isCount);
  const ticks = Array.from(
    { length: Math.max(Math.ceil(most / step), 1) + 1 },
    (_, at) => at * step,
  );
  const left = 10 + 6.5 * Math.max(...ticks.map((tick) => format(tick).length));
  const slot = Math.max(width - left, 0) / Math.max(periods.length, 1);
  const bar = Math.min(slot * 0.72, 40);
  const y = (value: number) => bottom - (value / (ticks.at(-1) ?? 1)) * (bottom - top);
  const span = Date.parse(periods.at(-1)?.start ?? "") - Date.parse(periods[0]?.start ?? "");
  const timeOf = ({ start }: Period) =>
    new Date(start).toLocaleString(
      [],
      span > 2 * 86_400_000
        ? { month: "short", day: "numeric" }
        : { hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
    );
  const fullTimeOf = ({ start }: Period) =>
    new Date(start).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const labelEvery = Math.ceil(80 / Math.max(slot, 1));
  const chosen = pointed === undefined ? undefined : periods[pointed];
  const told = (value: number | null) => (value === null ? "–" : format(value));

  return (
    <div className="chart" ref={element}>
      <svg
        width={width}
        height={height}
        role="img"
        aria-label={label}
        onPointerMove={(event) =>
          setPointed(
            Math.floor(
              (event.clientX - event.currentTarget.getBoundingClientRect().left - left) / slot,
            ),
          )
        }
        onPointerLeave={() => setPointed(undefined)}
      >
        {chosen && (
          <rect
            className="pointed"
            x={left + (pointed ?? 0) * slot}
            y={top}
            width={slot}
            height={bottom - top}
          />
        )}
        {ticks.map((tick) => (
          <g key={tick}>
            <line x1={left} x2={width} y1={y(tick)} y2={y(tick)} />
            <text x={left - 8} y={y(tick) + 4} textAnchor="end">
              {format(tick)}
            </text>
          </g>
        ))}
        {periods.map((period, at) => (
          <g key={period.start} transform={`translate(${left + (at + 0.5) * slot})`}>
            {layers.map((layer, below) => {
              const value = layer.of(period) ?? 0;
              const size = Math.max(bottom - y(value), 1.5);
              const base = y(sumOf(period, layers.slice(0, below)));
              return (
                value > 0 && (
                  <rect
                    key={layer.name}
                    className={layer.tone}
                    x={-bar / 2}
                    y={base - size}
                    width={bar}
                    height={size}
                    rx={1.5}
                  />
                )
              );
            })}
            {at % labelEvery === 0 && (periods.length - at - 0.5) * slot > 20 && (
              <text y={height - 6} textAnchor="middle">
                {timeOf(period)}
              </text>
            )}
          </g>
        ))}
      </svg>
      <p className="legend">
        {layers.map((layer) => (
          <span key={layer.name}>
            <i className={layer.tone} /> {layer.name} {chosen && <b>{told(layer.of(chosen))}</b>}
          </span>
        ))}
        <span className="grow" />
        {chosen && fullTimeOf(chosen)}
      </p>
      <details>
        <summary>As a table</summary>
        <table className="table">
          <thead>
            <tr>
              <th>From</th>
              {layers.map(({ name }) => (
                <th key={name} className="number">
                  {name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {periods
              .filter((period) => sumOf(period, layers) > 0)
              .map((period) => (
                <tr key={period.start}>
                  <td>{fullTimeOf(period)}</td>
                  {layers.map((layer) => (
                    <td key={layer.name} className="number">
                      {told(layer.of(period))}
                    </td>
                  ))}
                </tr>
              ))}
          </tbody>
        </table>
      </details>
    </div>
  );
}
