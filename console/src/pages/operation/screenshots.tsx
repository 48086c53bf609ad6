import { useEffect, useRef, useState } from "react";
import { path, request } from "../../api/client";
import { useResource } from "../../api/resource";
import type { Artifact, OperationRecord } from "../../api/types";
import { Exact, Text } from "../../text/text";
import { Empty } from "../../ui/empty";
import { Download, Facts, useFirst } from "../../ui/layout";
import { Notice, ProblemNotice } from "../../ui/notice";
import { paint } from "../../ui/picture";

const largestPicture = 16 * 2 ** 20;

export function screenshotsOf({ artifacts }: OperationRecord): Artifact[] {
  return artifacts.filter(
    ({ kind, mime_type, size }) =>
      (kind === "screenshot" || /^image\/(png|jpeg)$/.test(mime_type)) && size <= largestPicture,
  );
}

function Screenshot({ artifact }: { artifact: Artifact }) {
  const target = path`v1/artifacts/${artifact.artifact_id}/content`;
  const { value, problem } = useResource(target, {
    read: async (from, signal) => (await request(from, { signal })).blob(),
  });
  const canvas = useRef<HTMLCanvasElement>(null);
  const [isBroken, setBroken] = useState(false);
  useEffect(() => {
    if (value) paint(canvas.current, value).catch(() => setBroken(true));
  }, [value]);
  return (
    <figure className="card shot">
      <figcaption className="actions">
        <Exact>{artifact.path}</Exact>
        <span className="grow" />
        <Download target={target} name={artifact.path}>
          Save
        </Download>
      </figcaption>
      <ProblemNotice problem={problem} />
      {isBroken && <Notice tone="warn" title="This file is no picture" />}
      <canvas ref={canvas} hidden={!value || isBroken} role="img" aria-label="Screenshot" />
    </figure>
  );
}

export function Screenshots({ operation }: { operation: OperationRecord }) {
  const [shots, more] = useFirst(screenshotsOf(operation), 6);
  const { page, desktop } = operation;
  const windows = desktop?.windows.map((one) => one.title).join("\n");
  return (
    <>
      <Facts
        facts={{
          "Page title": page?.title && <Text>{page.title}</Text>,
          Address: page?.url,
          Windows: windows,
        }}
      />
      {shots.map((artifact) => (
        <Screenshot key={artifact.artifact_id} artifact={artifact} />
      ))}
      {more}
      {shots.length === 0 && (
        <Empty icon="desktop" title="No screenshots">
          A browser or desktop step keeps one with <code>--screenshot</code>, and so does a page
          check that fails.
        </Empty>
      )}
    </>
  );
}
