import { type FormEvent, type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { useAction } from "../api/resource";
import { Icon } from "./icon";
import { ProblemNotice } from "./notice";

interface Props {
  title: string;
  onClose: () => void;
  children: ReactNode;
}

export function Dialog({ title, onClose, children }: Props) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    element.current?.showModal();
    element.current?.querySelector("input")?.focus();
  }, []);
  return (
    <dialog ref={element} onClose={onClose} aria-label={title}>
      <header>
        <h2>{title}</h2>
        <button
          type="button"
          className="quiet"
          aria-label="Close"
          onClick={() => element.current?.close()}
        >
          <Icon name="cross" />
        </button>
      </header>
      {children}
    </dialog>
  );
}

interface ConfirmedProps {
  label: string;
  title: string;
  kind?: "primary" | "danger";
  shortcut?: string;
  /** Gets the text of the named inputs among the children. */
  act: (fields: Record<string, string>) => Promise<unknown>;
  children: ReactNode;
}

/** A button that asks first, so that no single key or click does what cannot be undone. */
export function Confirmed({ label, title, kind, shortcut, act, children }: ConfirmedProps) {
  const [isOpen, setOpen] = useState(false);
  const { run, isBusy, problem } = useAction();
  const submit = async (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    const dialog = event.currentTarget.closest("dialog");
    const fields = [...new FormData(event.currentTarget)].map(([key, text]) => [key, String(text)]);
    if (await run(() => act(Object.fromEntries(fields)))) dialog?.close();
  };
  return (
    <>
      <button type="button" className={kind} data-key={shortcut} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && (
        <Dialog title={title} onClose={() => setOpen(false)}>
          <form onSubmit={submit}>
            {children}
            <ProblemNotice problem={problem} />
            <button type="submit" className={kind ?? "primary"} disabled={isBusy}>
              {label}
            </button>
          </form>
        </Dialog>
      )}
    </>
  );
}
