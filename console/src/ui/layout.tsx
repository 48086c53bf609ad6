// The parts that pages are made of.
import { type ReactNode, useEffect, useState } from "react";
import { download } from "../api/client";
import { useAction } from "../api/resource";
import { relative } from "../text/format";
import { Exact } from "../text/text";
import { Icon } from "./icon";
import { ProblemNotice } from "./notice";

export function PageHead(props: { title: string; about: string; children?: ReactNode }) {
  return (
    <header className="page-head">
      <div>
        <h1>{props.title}</h1>
        <p className="muted">{props.about}</p>
      </div>
      <div className="actions">{props.children}</div>
    </header>
  );
}

export function Card(props: { title: string; aside?: ReactNode; children: ReactNode }) {
  return (
    <section className="card" aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        {props.aside}
      </header>
      {props.children}
    </section>
  );
}

/** Names and values. One without a value is left out, and a string is shown exactly. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(facts)
        .filter(([, value]) => value && !(Array.isArray(value) && value.length === 0))
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{typeof value === "string" ? <Exact>{value}</Exact> : value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Json({ value }: { value: unknown }) {
  return (
    <pre className="block">
      <Exact>{JSON.stringify(value, null, 2)}</Exact>
    </pre>
  );
}

export interface Choice {
  name: string;
  title: string;
  link: string;
  count?: number;
}

interface TabsProps {
  label: string;
  choices: Choice[];
  current: string;
  look?: "tabs" | "segments";
}

export function Tabs({ label, choices, current, look = "tabs" }: TabsProps) {
  return (
    <nav className={look} aria-label={label}>
      {choices.map(({ name, title, link, count }, at) => (
        <a
          key={name}
          href={link}
          data-key={at + 1}
          aria-current={name === current ? "page" : undefined}
        >
          {title}
          {count ? <span className="count">{count}</span> : null}
        </a>
      ))}
    </nav>
  );
}

export function useNow(every: number): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), every);
    return () => clearInterval(timer);
  }, [every]);
  return now;
}

export function Ago({ time }: { time: string }) {
  useNow(5000);
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {relative(time, Date.now())}
    </time>
  );
}

export function Download(props: { target: string; name: string; children: ReactNode }) {
  const { run, isBusy, problem } = useAction();
  const save = () => run(() => download(props.target, props.name));
  return (
    <>
      <button type="button" className="small" disabled={isBusy} onClick={save}>
        <Icon name="download" />
        {props.children}
      </button>
      <ProblemNotice problem={problem} />
    </>
  );
}

/** The start of a long list, and a button for more of it. */
export function useFirst<Item>(items: Item[], step: number): [Item[], ReactNode] {
  const [most, setMost] = useState(step);
  const left = items.length - most;
  const more = left > 0 && (
    <button type="button" className="more" onClick={() => setMost(most + step)}>
      Show {Math.min(left, step).toLocaleString("en")} more of {left.toLocaleString("en")}
    </button>
  );
  return [items.slice(0, most), more];
}

/** Each item's key is its place, for lists that are only ever replaced or added to. */
export function numbered<Item>(items: readonly Item[]): [number, Item][] {
  return [...items.entries()];
}
