// The WebSocket of a live view, which is one operation. screen/viewing.h has its messages.
import {
  asProblem,
  fromBase64,
  get,
  newOperationId,
  path,
  post,
  withQuery,
} from "../../api/client";
import { credential } from "../../api/credential";
import type { MouseButton, OperationRecord, PageDialog, PageTab, Point } from "../../api/types";
import { pause, whileHidden } from "../../api/waiting";

export interface Gesture {
  verb: string;
  at?: Point;
  path?: Point[];
  button?: MouseButton;
  clicks?: number;
  modifiers?: string[];
  dx?: number;
  dy?: number;
  text?: string;
  accept?: boolean;
}

export interface Scene {
  tabs: PageTab[];
  tab: string;
  dialog: PageDialog | null;
  taken_over: boolean;
}

export interface ViewerEvents {
  onPicture(picture: Blob): Promise<void>;
  onScene(scene: Scene): void;
  onProblem(problem: string): void;
  onEnd(reason: string): void;
}

// Between pictures: soon after a change, and otherwise seldom.
const brisk = 60;
const calm = 500;

export class Viewer {
  readonly id: string;
  private socket: WebSocket;
  private control = new AbortController();
  private rest = new AbortController();
  private changedAt = 0;
  private proposal: object;

  constructor(
    environment: string,
    kind: string,
    takesOver: boolean,
    private events: ViewerEvents,
  ) {
    this.id = newOperationId(takesOver ? "take-over" : "watch");
    this.proposal = {
      environment,
      action: { type: kind, verb: takesOver ? "take_over" : "watch" },
    };
    const query = { operation_id: this.id, take_over: takesOver };
    const url = new URL(withQuery(path`v1/environments/${environment}/view`, query), location.href);
    url.protocol = url.protocol.replace("http", "ws");
    // A browser can give a WebSocket no other header, and an address would be logged.
    const bearer = btoa(credential() ?? "")
      .replaceAll("+", "-")
      .replaceAll("/", "_")
      .replaceAll("=", "");
    this.socket = new WebSocket(url, ["provost", `bearer.${bearer}`]);
    this.socket.onopen = () => this.write({ verb: "look" });
    this.socket.onmessage = (event) => this.take(JSON.parse(event.data));
    this.socket.onclose = () => this.explainEnd();
  }

  send(gesture: Gesture): void {
    this.write(gesture);
    this.changedAt = performance.now();
    this.rest.abort();
  }

  close(): void {
    this.control.abort();
    this.socket.close();
  }

  private write(gesture: Gesture): void {
    if (this.socket.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify(gesture));
  }

  private async take(message: Scene & { picture: string; problem?: string }): Promise<void> {
    if (message.problem !== undefined) return this.events.onProblem(message.problem);
    if (message.picture) {
      this.changedAt = performance.now();
      await this.events.onPicture(new Blob([fromBase64(message.picture)])).catch(() => {});
    }
    if (this.control.signal.aborted) return;
    const { tabs, tab, dialog, taken_over } = message;
    this.events.onScene({ tabs, tab, dialog, taken_over });
    this.rest = new AbortController();
    await pause(brisk, this.control.signal);
    if (performance.now() - this.changedAt > calm) await pause(calm, this.rest.signal);
    await whileHidden(this.control.signal);
    this.write({ verb: "look" });
  }

  private async explainEnd(): Promise<void> {
    if (this.control.signal.aborted) return;
    const reason = await this.findReason().catch((error) => asProblem(error).message);
    if (this.control.signal.aborted) return;
    this.control.abort();
    this.events.onEnd(reason);
  }

  /** A browser does not tell why a handshake failed. The record does, or else a dry run. */
  private async findReason(): Promise<string> {
    const record = await get<OperationRecord>(path`v1/operations/${this.id}`).catch(() => {});
    if (record) return record.result?.stderr.text.trim() || record.summary;
    await post("v1/policy/decisions", this.proposal);
    return "No connection could be made. A proxy on the way must pass WebSockets on.";
  }
}
