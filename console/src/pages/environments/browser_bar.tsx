// What a browser has around its page. It is drawn here, so no page can forge its address.
import type { FormEvent } from "react";
import type { PageDialog } from "../../api/types";
import { Exact, Text } from "../../text/text";
import { Icon } from "../../ui/icon";
import { Notice } from "../../ui/notice";
import type { Gesture, Scene } from "./viewer";

/** Absent while only watching. */
type Send = (gesture: Gesture) => void;

export function BrowserBar({ scene, send }: { scene: Scene; send?: Send }) {
  const url = scene.tabs.find(({ tab }) => tab === scene.tab)?.url ?? "";
  const navigate = (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    const typed = String(new FormData(event.currentTarget).get("url")).trim();
    send?.({
      verb: "navigate",
      text: /^(\w+:\/\/|about:|data:)/.test(typed) ? typed : `https://${typed}`,
    });
  };
  return (
    <div className="browser-bar">
      <div className="browser-tabs">
        {scene.tabs.map(({ tab, title }) => (
          <button
            key={tab}
            type="button"
            aria-current={tab === scene.tab}
            disabled={!send}
            onClick={() => send?.({ verb: "switch_tab", text: tab })}
          >
            <Text>{title || tab}</Text>
          </button>
        ))}
      </div>
      <form onSubmit={navigate}>
        {(["back", "forward", "reload"] as const).map((verb) => (
          <button
            key={verb}
            type="button"
            className="quiet"
            aria-label={verb}
            disabled={!send}
            onClick={() => send?.({ verb })}
          >
            <Icon name={verb} />
          </button>
        ))}
        {send ? (
          <input
            key={url}
            name="url"
            aria-label="Address"
            defaultValue={url}
            autoComplete="off"
            spellCheck={false}
          />
        ) : (
          <output aria-label="Address">
            <Exact>{url}</Exact>
          </output>
        )}
      </form>
    </div>
  );
}

export function PageQuestion({ dialog, send }: { dialog: PageDialog; send?: Send }) {
  const accept = (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    send?.({
      verb: "dialog",
      accept: true,
      text: String(new FormData(event.currentTarget).get("answer") ?? ""),
    });
  };
  const answers = send && (
    <form className="actions" onSubmit={accept}>
      {dialog.kind === "prompt" && <input name="answer" aria-label="Answer" autoComplete="off" />}
      <button type="submit">OK</button>
      <button type="button" onClick={() => send({ verb: "dialog", accept: false })}>
        Dismiss
      </button>
    </form>
  );
  return (
    <Notice tone="info" title="The page says, and not Provost:" action={answers}>
      <Text>{dialog.message}</Text>
    </Notice>
  );
}
