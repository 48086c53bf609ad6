import { useEffect, useRef, useState } from "react";
import { linkTo } from "../../shell/route";
import { Prose } from "../../text/text";
import { Badge } from "../../ui/badge";
import { Empty } from "../../ui/empty";
import { Notice, ProblemNotice } from "../../ui/notice";
import { ShellSession, type ShellStatus } from "./shell_session";

function OpenShell({ environment, onClose }: { environment: string; onClose: () => void }) {
  const parent = useRef<HTMLDivElement>(null);
  const close = useRef<HTMLButtonElement>(null);
  const [{ id, observation, hasEnded, problem }, setStatus] = useState<ShellStatus>({});
  useEffect(() => {
    if (!parent.current) return;
    const session = new ShellSession(
      environment,
      parent.current,
      () => close.current?.focus(),
      setStatus,
    );
    return () => session.close();
  }, [environment]);
  const waits = observation?.state === "awaiting_approval";
  return (
    <>
      <div className="actions">
        <Badge status={hasEnded ? "ended" : waits ? "awaiting_approval" : "live"} />
        <small className="grow">
          What it prints is recorded
          {id && (
            <>
              {" "}
              as <a href={linkTo(["operations", id])}>{id}</a>
            </>
          )}
          . <kbd>Shift</kbd> <kbd>Esc</kbd> leaves it.
        </small>
        <button type="button" ref={close} onClick={onClose}>
          Close the shell
        </button>
      </div>
      <ProblemNotice problem={problem} />
      {observation && (hasEnded || waits) && (
        <Notice
          tone={observation.state === "completed" ? "plain" : "warn"}
          title={waits ? "The shell waits for approval" : "The shell has ended"}
        >
          <Prose>{observation.summary}</Prose>
        </Notice>
      )}
      <div className="terminal-frame" data-takes-keys>
        <div ref={parent} />
      </div>
    </>
  );
}

export function ShellPanel({ environment }: { environment: string }) {
  const [isOpen, setOpen] = useState(false);
  if (isOpen) return <OpenShell environment={environment} onClose={() => setOpen(false)} />;
  const open = (
    <button type="button" className="primary" data-key="s" onClick={() => setOpen(true)}>
      Open a shell
    </button>
  );
  return (
    <Empty icon="code" title="A shell in this sandbox" action={open}>
      It is an operation of yours, under the same policy as any other. It ends, with all that it has
      started, when you leave this environment's page.
    </Empty>
  );
}
