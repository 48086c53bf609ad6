import { memo, useEffect, useLayoutEffect, useRef, useState } from "react";
import { asProblem, type Problem, path } from "../../api/client";
import { followOutput, printedBytes } from "../../api/output";
import type { OperationRecord, Stream } from "../../api/types";
import { bytes } from "../../text/format";
import { revealed } from "../../text/text";
import { keptBytes, type Line, Transcript } from "../../text/transcript";
import { Badge } from "../../ui/badge";
import { Empty } from "../../ui/empty";
import { hasWords, Search } from "../../ui/filters";
import { Download, numbered } from "../../ui/layout";
import { ProblemNotice } from "../../ui/notice";
import { isUnderWay } from "./command";

interface Shown {
  lines: Line[];
  isCut?: boolean;
  hasEnded?: boolean;
  problem?: Problem;
}

function useTranscript(id: string): Shown {
  const [shown, setShown] = useState<Shown>({ lines: [] });
  useEffect(() => {
    const control = new AbortController();
    const { signal } = control;
    const transcript = new Transcript();
    let timer = 0;
    const show = (more: Partial<Shown>) => {
      clearTimeout(timer);
      timer = 0;
      if (signal.aborted) return;
      setShown({ lines: transcript.lines(), isCut: transcript.hasDropped, ...more });
    };
    const take = (stream: Stream, text: string) => {
      transcript.add(stream, text);
      timer ||= setTimeout(() => show({}), 100);
    };
    const startOf = async (stream: Stream) =>
      Math.max((await printedBytes(id, stream, signal)) - keptBytes, 0);
    (async () => {
      const start = { stdout: await startOf("stdout"), stderr: await startOf("stderr") };
      transcript.hasDropped = start.stdout + start.stderr > 0;
      await followOutput(id, start, take, signal);
      show({ hasEnded: true });
    })().catch((error) => show({ problem: asProblem(error) }));
    return () => control.abort();
  }, [id]);
  return shown;
}

const OutputLine = memo(({ line }: { line: Line }) => (
  <div className={line.stream}>
    {numbered(line.spans).map(([at, { text, style }]) => (
      <span key={at} className={style}>
        {revealed(text)}
      </span>
    ))}
  </div>
));

function Log({ operation }: { operation: OperationRecord }) {
  const { operation_id: id, result } = operation;
  const { lines, isCut, hasEnded, problem } = useTranscript(id);
  const [wanted, setWanted] = useState("");
  const element = useRef<HTMLDivElement>(null);
  const follows = useRef(true);
  useLayoutEffect(() => {
    if (follows.current) element.current?.scrollTo(0, element.current.scrollHeight);
  });
  if (problem && lines.length === 0) return <ProblemNotice problem={problem} />;
  if (hasEnded && lines.length === 0) return <Empty icon="code" title="It printed nothing" />;
  const shown = lines.filter(
    (line) => !wanted || hasWords(line.spans.map((span) => span.text).join(""), wanted),
  );
  return (
    <>
      <ProblemNotice problem={problem} />
      <div className="actions">
        <Search label="Filter lines" value={wanted} onChange={setWanted} />
        <span className="grow" />
        {isUnderWay(operation) && <Badge status="live" />}
        {typeof result?.exit_code === "number" && (
          <span className="chip">exit {result.exit_code}</span>
        )}
        {(["stdout", "stderr"] as const).map((stream) =>
          result?.[stream].bytes ? (
            <Download
              key={stream}
              target={path`v1/operations/${id}/logs/${stream}`}
              name={`${id}.${stream}.txt`}
            >
              {stream} · {bytes(result[stream].bytes)}
            </Download>
          ) : null,
        )}
      </div>
      {isCut && (
        <small>
          This is only the end of the output. The downloads and <code>provost op logs</code> have
          all of it.
        </small>
      )}
      <div
        ref={element}
        className="log"
        role="log"
        aria-label="Output"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which must work by keyboard
        tabIndex={0}
        onScroll={({ currentTarget: log }) => {
          follows.current = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
        }}
      >
        {shown.map((line) => (
          <OutputLine key={line.key} line={line} />
        ))}
      </div>
    </>
  );
}

export function Output({ operation }: { operation: OperationRecord }) {
  if (operation.started_at) return <Log operation={operation} />;
  return isUnderWay(operation) ? (
    <Empty icon="code" title="It has not started">
      Its output will appear here as it comes.
    </Empty>
  ) : (
    <Empty icon="code" title="It never started" />
  );
}
