// An environment's browser or desktop, live.
import { useEffect, useLayoutEffect, useRef, useState } from "react";
import type { EnvironmentRecord } from "../../api/types";
import { Prose } from "../../text/text";
import { Badge } from "../../ui/badge";
import { Empty } from "../../ui/empty";
import { Notice } from "../../ui/notice";
import { paint } from "../../ui/picture";
import { BrowserBar, PageQuestion } from "./browser_bar";
import { listenToPointer, listenToTyping } from "./gestures";
import { kindOf } from "./list";
import { type Gesture, type Scene, Viewer } from "./viewer";

type Mode = "watch" | "take_over";

interface LiveProps {
  environment: EnvironmentRecord;
  mode: Mode;
  onMode: (mode?: Mode, reason?: string) => void;
}

function Live({ environment, mode, onMode }: LiveProps) {
  const id = environment.environment_id;
  const kind = kindOf(environment);
  const hasControl = mode === "take_over";
  const canvas = useRef<HTMLCanvasElement>(null);
  const keys = useRef<HTMLTextAreaElement>(null);
  const toggle = useRef<HTMLButtonElement>(null);
  const viewer = useRef<Viewer>();
  const [seen, setSeen] = useState<{ mode: Mode; scene: Scene }>();
  const [problem, setProblem] = useState<string>();
  const send = (gesture: Gesture) => {
    setProblem(undefined);
    viewer.current?.send(gesture);
  };
  const latest = useRef({ send, onMode });
  latest.current = { send, onMode };
  const isConnected = seen?.mode === mode;

  useEffect(() => {
    const own = new Viewer(id, kind, mode === "take_over", {
      onPicture: (picture) => paint(canvas.current, picture),
      onScene: (scene) => setSeen({ mode, scene }),
      onProblem: setProblem,
      onEnd: (reason) => latest.current.onMode(undefined, reason),
    });
    viewer.current = own;
    return () => {
      own.close();
      setSeen((old) => old && { ...old, mode: "watch" });
    };
  }, [id, kind, mode]);
  useLayoutEffect(() => {
    if (!hasControl || !isConnected || !canvas.current || !keys.current) return;
    const control = new AbortController();
    const pass = (gesture: Gesture) => latest.current.send(gesture);
    listenToPointer(canvas.current, pass, control.signal);
    listenToTyping(keys.current, pass, () => toggle.current?.focus(), control.signal);
    keys.current.focus({ preventScroll: true });
    return () => control.abort();
  }, [hasControl, isConnected]);

  const scene = seen?.scene;
  const steers = hasControl && isConnected;
  return (
    <>
      <div className="actions">
        {!isConnected ? (
          <Badge status="started">connecting</Badge>
        ) : steers ? (
          <Badge status="pending">you have control</Badge>
        ) : (
          <Badge status="live">watching</Badge>
        )}
        <small className="grow">
          {steers ? (
            <>
              The agent's steps are refused meanwhile. What you type is not recorded.{" "}
              <kbd>Shift</kbd> <kbd>Esc</kbd> frees the keyboard.
            </>
          ) : scene?.taken_over ? (
            "A person has taken it over."
          ) : (
            "The agent goes on working."
          )}
        </small>
        <button type="button" onClick={() => onMode()}>
          Stop watching
        </button>
        <button
          type="button"
          ref={toggle}
          className="primary"
          data-key="o"
          onClick={() => onMode(hasControl ? "watch" : "take_over")}
        >
          {hasControl ? "Hand back" : "Take over"}
        </button>
      </div>
      {hasControl && environment.has_had_cdp_client && (
        <Notice tone="warn" title="This browser has had a CDP client">
          Its scripts can read what you type. Sign in only in an environment that has had none.
        </Notice>
      )}
      <div className={`screen ${steers ? "steered" : ""}`} data-takes-keys>
        {scene && kind === "browser" && (
          <BrowserBar scene={scene} send={steers ? send : undefined} />
        )}
        {scene?.dialog && <PageQuestion dialog={scene.dialog} send={steers ? send : undefined} />}
        <canvas
          ref={canvas}
          width={1280}
          height={720}
          role="img"
          aria-label="Live screen"
          onMouseDown={() => keys.current?.focus({ preventScroll: true })}
        />
        {hasControl && (
          <textarea
            ref={keys}
            aria-label="Keys for the screen"
            autoComplete="off"
            autoCapitalize="off"
            spellCheck={false}
          />
        )}
      </div>
      {problem && (
        <Notice tone="warn">
          <Prose>{problem}</Prose>
        </Notice>
      )}
    </>
  );
}

export function Screen({ environment }: { environment: EnvironmentRecord }) {
  const [{ mode, reason }, setState] = useState<{ mode?: Mode; reason?: string }>({});
  const onMode = (next?: Mode, why?: string) => setState({ mode: next, reason: why });
  if (mode) return <Live environment={environment} mode={mode} onMode={onMode} />;
  const kind = kindOf(environment);
  const start = (
    <>
      <button type="button" className="primary" data-key="w" onClick={() => onMode("watch")}>
        Watch
      </button>
      <button type="button" data-key="o" onClick={() => onMode("take_over")}>
        Take over
      </button>
    </>
  );
  return (
    <>
      {reason && (
        <Notice tone="warn" title="The view has ended">
          <Prose>{reason}</Prose>
        </Notice>
      )}
      <Empty icon={kind} title={`See this ${kind} live`} action={start}>
        Watch the agent at work, or take over to sign in for it. Either is one operation of yours,
        which keeps no pictures and nothing that you type.
      </Empty>
    </>
  );
}
