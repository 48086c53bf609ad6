import { useState } from "react";
import { path, readStart } from "../../api/client";
import { useResource } from "../../api/resource";
import type { Artifact, OperationRecord } from "../../api/types";
import { bytes, count } from "../../text/format";
import { type PatchFile, type PatchLine, parsePatch } from "../../text/patch";
import { Exact, revealed, Text } from "../../text/text";
import { Badge } from "../../ui/badge";
import { Empty } from "../../ui/empty";
import { Download, numbered, useFirst } from "../../ui/layout";
import { Loaded, Notice } from "../../ui/notice";
import { isUnderWay } from "./command";

const largestPatch = 2 * 2 ** 20;
const longestLine = 2000;
const linesAtOnce = 500;
const filesAtOnce = 50;
const openFiles = 10;

async function readPatch(target: string, signal: AbortSignal) {
  const { text, isCut } = await readStart(target, largestPatch, signal);
  return { files: parsePatch(isCut ? text.slice(0, text.lastIndexOf("\n")) : text), isCut };
}

function Row({ line }: { line: PatchLine }) {
  const hasReturn = line.text.endsWith("\r");
  const whole = hasReturn ? line.text.slice(0, -1) : line.text;
  const text = whole.slice(0, longestLine);
  const [start, end] = line.stress ?? [0, 0];
  return (
    <tr className={line.kind}>
      <td data-number={line.before} />
      <td data-number={line.after} />
      <td>
        <code className="exact">
          {revealed(text.slice(0, start), true)}
          {end > start && <mark>{revealed(text.slice(start, end), true)}</mark>}
          {revealed(text.slice(end), true)}
        </code>
        {hasReturn && <small title="This line ends with CR LF">␍</small>}
        {whole !== text && (
          <span className="unseen">{count(whole.length - longestLine, "more character")}</span>
        )}
      </td>
    </tr>
  );
}

function File({ file, startsOpen }: { file: PatchFile; startsOpen: boolean }) {
  const [isOpen, setOpen] = useState(startsOpen);
  const [lines, more] = useFirst(file.lines, linesAtOnce);
  return (
    <details className="file" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary data-row>
        <Exact>{file.path}</Exact>
        {file.notes.map((note) => (
          <span key={note} className="chip">
            <Text>{note}</Text>
          </span>
        ))}
        <span className="grow" />
        <span className="plus">+{file.added}</span>
        <span className="minus">−{file.removed}</span>
      </summary>
      {isOpen && (
        <table className="diff">
          <tbody>
            {numbered(lines).map(([at, line]) => (
              <Row key={at} line={line} />
            ))}
          </tbody>
        </table>
      )}
      {more}
    </details>
  );
}

function Files({ files }: { files: PatchFile[] }) {
  const [shown, more] = useFirst(files, filesAtOnce);
  return (
    <>
      {numbered(shown).map(([at, file]) => (
        <File key={at} file={file} startsOpen={at < openFiles} />
      ))}
      {more}
    </>
  );
}

function Changes({ changes }: Pick<OperationRecord, "changes">) {
  const [shown, more] = useFirst(changes, 200);
  return (
    <div className="rows">
      {shown.map((change) => (
        <div key={change.path}>
          <span className="status">
            <Badge status={change.conflict ? "conflict" : change.change} />
          </span>
          <Exact>{change.path}</Exact>
        </div>
      ))}
      {more}
    </div>
  );
}

function Patch({ patch, operation }: { patch: Artifact; operation: OperationRecord }) {
  const target = path`v1/artifacts/${patch.artifact_id}/content`;
  const resource = useResource(target, { read: readPatch });
  const { changes, operation_id: id } = operation;
  const conflicts = changes.filter((change) => change.conflict);
  return (
    <>
      <div className="actions">
        <span className="muted grow">
          {count(changes.length, "file")} changed. To take them: <code>provost apply {id}</code>
        </span>
        <Download target={target} name={`${id}.diff`}>
          patch · {bytes(patch.size)}
        </Download>
      </div>
      {conflicts.length > 0 && <Changes changes={conflicts} />}
      {resource.value?.isCut && (
        <Notice tone="warn" title="This is only the first 2 MiB of the patch">
          The download has all of it. Every changed file is listed at the end.
        </Notice>
      )}
      <Loaded resource={resource}>{({ files }) => <Files files={files} />}</Loaded>
      {(resource.problem || resource.value?.isCut) && <Changes changes={changes} />}
    </>
  );
}

export function Diff({ operation }: { operation: OperationRecord }) {
  const patch = operation.artifacts.find((artifact) => artifact.kind === "patch");
  if (patch) return <Patch patch={patch} operation={operation} />;
  if (operation.changes.length > 0) return <Changes changes={operation.changes} />;
  if (isUnderWay(operation)) return <Empty icon="file" title="The patch is made when it ends" />;
  const { environment } = operation.proposal;
  return typeof environment === "string" ? (
    <Empty icon="file" title="No patch" command={`provost verify ${environment}`}>
      In a living environment, only a command with checks makes one. For all its changes so far:
    </Empty>
  ) : (
    <Empty icon="file" title="No file was changed" />
  );
}
