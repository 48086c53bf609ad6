// Data from the daemon, as React state.
import { useCallback, useEffect, useRef, useState } from "react";
import { asProblem, get, type Problem } from "./client";
import { pause, whileHidden } from "./waiting";

export interface Resource<Value> {
  /** The latest that came. It stays when a later request fails. */
  value?: Value;
  problem?: Problem;
}

const changed = "provost:changed";

/** After an action: all that is polled is fetched at once. */
export function refreshAll(): void {
  dispatchEvent(new Event(changed));
}

interface Polling<Value> {
  /** Milliseconds until the next request; none for 0. */
  every?: number | ((value: Value) => number);
  read?: (target: string, signal: AbortSignal) => Promise<Value>;
}

export function useResource<Value>(
  target: string | null,
  polling: Polling<Value> = {},
): Resource<Value> {
  const [state, setState] = useState<Resource<Value> & { target?: string }>({});
  const latest = useRef(polling);
  latest.current = polling;

  useEffect(() => {
    if (target === null) return;
    let control = new AbortController();
    const poll = async ({ signal }: AbortController) => {
      while (!signal.aborted) {
        const { every = 0, read = get<Value> } = latest.current;
        let wait = 3000;
        try {
          const value = await read(target, signal);
          if (!signal.aborted) setState({ target, value });
          wait = typeof every === "number" ? every : every(value);
        } catch (error) {
          if (signal.aborted) return;
          const problem = asProblem(error);
          setState((old) => ({ ...(old.target === target && old), target, problem }));
          if (problem.status >= 400 && problem.status < 500 && problem.status !== 429) return;
        }
        if (wait === 0) return;
        await pause(wait, signal);
        await whileHidden(signal);
      }
    };
    const restart = () => {
      control.abort();
      control = new AbortController();
      poll(control);
    };
    restart();
    if (latest.current.every) addEventListener(changed, restart);
    return () => {
      control.abort();
      removeEventListener(changed, restart);
    };
  }, [target]);

  return state.target === target ? state : {};
}

/** Something that a person starts. `run` tells whether it succeeded. */
export function useAction() {
  const [isBusy, setBusy] = useState(false);
  const [problem, setProblem] = useState<Problem>();
  const run = useCallback(async (work: () => Promise<unknown>) => {
    setBusy(true);
    setProblem(undefined);
    try {
      await work();
      return true;
    } catch (error) {
      setProblem(asProblem(error));
      return false;
    } finally {
      setBusy(false);
      refreshAll();
    }
  }, []);
  return { run, isBusy, problem };
}
