// Keys. A control names its own in `data-key`, so a key does just what a click on it does.

function moveAmongRows(by: number): void {
  const rows = [...document.querySelectorAll<HTMLElement>("[data-row]")];
  const focused = rows.indexOf(document.activeElement as HTMLElement);
  const from = focused >= 0 ? focused : rows.findIndex((row) => row.ariaCurrent === "true");
  const row = rows[from < 0 ? 0 : Math.min(Math.max(from + by, 0), rows.length - 1)];
  row?.focus();
  if (row?.dataset.row === "follows") row.click();
}

/** Returns what stops it. */
export function listenToKeys(): () => void {
  let hasPrefix = false;
  const handle = (event: KeyboardEvent) => {
    const { target, key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    if (document.querySelector("dialog[open]") || key === "Shift") return;
    if (target instanceof HTMLElement && target.matches("input, textarea, select")) {
      if (key === "Escape" && !target.closest("[data-takes-keys]")) target.blur();
      return;
    }
    const chord = hasPrefix ? `g ${key}` : key;
    hasPrefix = chord === "g";
    if (chord === "j" || chord === "k") moveAmongRows(chord === "j" ? 1 : -1);
    const control = [...document.querySelectorAll<HTMLElement>("[data-key]")].find(
      (one) => one.dataset.key === chord && !one.closest("[hidden]"),
    );
    if (!control || event.repeat) return;
    event.preventDefault();
    if (control instanceof HTMLInputElement) control.select();
    else control.click();
  };
  addEventListener("keydown", handle);
  return () => removeEventListener("keydown", handle);
}
