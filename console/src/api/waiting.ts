// Waits that end early, and without an error, when their signal is aborted.

export function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", end);
  });
}

export async function whileHidden(signal: AbortSignal): Promise<void> {
  while (document.hidden && !signal.aborted) await pause(300, signal);
}
