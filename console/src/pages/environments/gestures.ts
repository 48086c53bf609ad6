// Turns what a person does over the picture into gestures.
import type { MouseButton, Point } from "../../api/types";
import type { Gesture } from "./viewer";

const buttons: MouseButton[] = ["left", "middle", "right"];
const silentKeys = /^(Shift|Control|Alt|AltGraph|Meta|CapsLock|NumLock|Dead|Process|Unidentified)$/;
// Of up to four bytes each, and a gesture takes 8 KiB.
const mostCharacters = 2000;

/** The far end is Linux, so a Mac's Command is its Control. */
function modifiersOf(event: KeyboardEvent | MouseEvent): string[] {
  const held = {
    Control: event.ctrlKey || event.metaKey,
    Alt: event.altKey,
    Shift: event.shiftKey,
  };
  return Object.entries(held).flatMap(([name, isHeld]) => (isHeld ? [name] : []));
}

export function listenToPointer(
  canvas: HTMLCanvasElement,
  send: (gesture: Gesture) => void,
  signal: AbortSignal,
): void {
  let pressed: { at: Point; path: Point[]; button: number } | undefined;
  let movedAt = 0;
  let turned: Gesture | undefined;
  const pointOf = (event: MouseEvent): Point => {
    const box = canvas.getBoundingClientRect();
    const within = (part: number, size: number) =>
      Math.min(Math.max(Math.round(part * size), 0), size - 1);
    return {
      x: within((event.clientX - box.left) / box.width, canvas.width),
      y: within((event.clientY - box.top) / box.height, canvas.height),
    };
  };
  const press = (event: MouseEvent) => {
    // The focus stays with the keys.
    event.preventDefault();
    pressed = { at: pointOf(event), path: [], button: event.button };
  };
  const move = (event: MouseEvent) => {
    const at = pointOf(event);
    const last = pressed?.path.at(-1) ?? pressed?.at;
    if (pressed && last && Math.hypot(at.x - last.x, at.y - last.y) > 6) {
      pressed.path = [...pressed.path.slice(0, 100), at];
    } else if (!pressed && event.target === canvas && event.timeStamp - movedAt > 100) {
      movedAt = event.timeStamp;
      send({ verb: "move", at });
    }
  };
  const release = (event: MouseEvent) => {
    if (!pressed) return;
    const { at, path } = pressed;
    const common = { at, button: buttons[pressed.button] ?? "left", modifiers: modifiersOf(event) };
    pressed = undefined;
    if (path.length > 0) send({ verb: "drag", ...common, path: [...path, pointOf(event)] });
    else send({ verb: "click", ...common, clicks: Math.min(Math.max(event.detail, 1), 3) });
  };
  const turn = (event: WheelEvent) => {
    event.preventDefault();
    const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 40;
    if (!turned) {
      setTimeout(() => {
        if (turned) send(turned);
        turned = undefined;
      }, 80);
    }
    const dx = (turned?.dx ?? 0) + Math.round(event.deltaX * scale);
    const dy = (turned?.dy ?? 0) + Math.round(event.deltaY * scale);
    turned = { verb: "scroll", at: pointOf(event), dx, dy };
  };
  canvas.addEventListener("mousedown", press, { signal });
  canvas.addEventListener("wheel", turn, { signal, passive: false });
  canvas.addEventListener("contextmenu", (event) => event.preventDefault(), { signal });
  addEventListener("mousemove", move, { signal });
  addEventListener("mouseup", release, { signal });
}

/** Text goes through a field, so that dead keys, input methods and pasting work. */
export function listenToTyping(
  field: HTMLTextAreaElement,
  send: (gesture: Gesture) => void,
  onLeave: () => void,
  signal: AbortSignal,
): void {
  const flush = () => {
    const characters = [...field.value];
    field.value = "";
    while (characters.length > 0)
      send({ verb: "type", text: characters.splice(0, mostCharacters).join("") });
  };
  const press = (event: KeyboardEvent) => {
    if (event.isComposing || silentKeys.test(event.key)) return;
    const isCommand = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
    const isText =
      [...event.key].length === 1 && !isCommand && !(event.altKey && /^[a-z]$/.test(event.key));
    if (isText || (isCommand && event.key.toLowerCase() === "v")) return;
    event.preventDefault();
    if (event.key === "Escape" && event.shiftKey) onLeave();
    else send({ verb: "press", text: [...modifiersOf(event), event.key].join("+") });
  };
  field.addEventListener("keydown", press, { signal });
  field.addEventListener("input", (event) => (event as InputEvent).isComposing || flush(), {
    signal,
  });
  field.addEventListener("compositionend", flush, { signal });
}
