import { useState } from "react";
import { path, readStart } from "../../api/client";
import { useResource } from "../../api/resource";
import type { Artifact, OperationRecord } from "../../api/types";
import { bytes, shortHash, words } from "../../text/format";
import { Exact, revealed, Text } from "../../text/text";
import { Badge } from "../../ui/badge";
import { Empty } from "../../ui/empty";
import { Download, useFirst } from "../../ui/layout";
import { Loaded } from "../../ui/notice";

const longestPreview = 64 * 1024;

/** As text, whatever it is. */
function Preview({ target }: { target: string }) {
  const resource = useResource(target, {
    read: (from, signal) => readStart(from, longestPreview, signal),
  });
  return (
    <div className="preview">
      <Loaded resource={resource}>
        {({ text, isCut }) => (
          <>
            {text.includes("\0") ? (
              <small>This is no text.</small>
            ) : (
              <pre className="block">{revealed(text.replaceAll("\r\n", "\n"))}</pre>
            )}
            {isCut && <small>Only its first 64 KiB are read here.</small>}
          </>
        )}
      </Loaded>
    </div>
  );
}

export function ArtifactRow({ artifact }: { artifact: Artifact }) {
  const [isOpen, setOpen] = useState(false);
  const target = path`v1/artifacts/${artifact.artifact_id}/content`;
  const { secrets_found, findings, scan_status } = artifact;
  const found = [
    ...secrets_found,
    ...findings.signatures,
    ...findings.token_shapes,
    findings.problem,
  ];
  const facts = [bytes(artifact.size), shortHash(artifact.content_hash), ...found];
  return (
    <>
      <div>
        <span className="status muted">{words(artifact.kind)}</span>
        <span className="main">
          <Exact>{artifact.path}</Exact>
          <small>
            <Text>{facts.filter(Boolean).join(" · ")}</Text>
          </small>
        </span>
        {scan_status !== "clean" && <Badge status={scan_status} />}
        <button
          type="button"
          className="small"
          data-row
          aria-expanded={isOpen}
          onClick={() => setOpen(!isOpen)}
        >
          {isOpen ? "Hide" : "Read"}
        </button>
        <Download target={target} name={artifact.path}>
          Save
        </Download>
      </div>
      {isOpen && <Preview target={target} />}
    </>
  );
}

export function Artifacts({ operation }: { operation: OperationRecord }) {
  const [artifacts, more] = useFirst(operation.artifacts, 100);
  if (artifacts.length === 0) {
    return (
      <Empty icon="file" title="No artifacts">
        Output and patches are kept by themselves, and other files with <code>--artifact GLOB</code>
        .
      </Empty>
    );
  }
  return (
    <div className="rows wrapping">
      {artifacts.map((artifact) => (
        <ArtifactRow key={artifact.artifact_id} artifact={artifact} />
      ))}
      {more}
    </div>
  );
}
