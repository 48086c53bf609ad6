// A shell in an environment. It is one operation, which ends when its page is left.
import { asProblem, newOperationId, type Problem, path, post, request } from "../../api/client";
import { followOutput } from "../../api/output";
import type { Observation, Proposal } from "../../api/types";
import { Emulator, type Size } from "./emulator";

const anyShell = "command -v bash >/dev/null && exec bash -i; exec sh -i";
const largestInput = 64 * 1024;

export interface ShellStatus {
  id?: string;
  /** The latest that is known of the operation. */
  observation?: Observation;
  hasEnded?: boolean;
  problem?: Problem;
}

export class ShellSession {
  private id = newOperationId("shell");
  private control = new AbortController();
  private emulator: Emulator;
  private unsent: number[] = [];
  private isSending = false;
  private isOpen = false;
  private hasEnded = false;
  private submitted: Promise<unknown>;

  constructor(
    environment: string,
    parent: HTMLElement,
    onLeave: () => void,
    private report: (status: ShellStatus) => void,
  ) {
    const onInput = (text: string) => this.type(text);
    this.emulator = new Emulator(parent, {
      onInput,
      onResize: (size) => this.resize(size),
      onLeave,
    });
    const proposal: Proposal = {
      operation_id: this.id,
      environment,
      labels: { console: "shell" },
      action: { type: "exec", argv: ["sh", "-c", anyShell], terminal: this.emulator.size },
    };
    const submitted = post<Observation>("v1/operations?detach=true", proposal);
    this.submitted = submitted.catch(() => {});
    submitted
      .then((observation) => this.follow(observation))
      .catch((error) => this.tell({ hasEnded: true, problem: asProblem(error) }));
    addEventListener("pagehide", () => this.cancel(), { signal: this.control.signal });
  }

  close(): void {
    this.control.abort();
    this.emulator.dispose();
    this.submitted.then(() => this.cancel());
  }

  private tell(status: ShellStatus): void {
    if (!this.control.signal.aborted) this.report({ id: this.id, ...status });
  }

  private async follow(admitted: Observation): Promise<void> {
    this.tell({ observation: admitted });
    const take = (_stream: string, text: string) => {
      this.emulator.write(text);
      if (this.isOpen) return;
      this.isOpen = true;
      this.tell({});
      this.resize(this.emulator.size);
      this.type("");
    };
    const observation = await followOutput(
      this.id,
      { stdout: 0, stderr: 0 },
      take,
      this.control.signal,
    );
    this.isOpen = false;
    this.hasEnded = observation !== undefined;
    this.tell({ observation, hasEnded: true });
  }

  private cancel(): void {
    if (this.hasEnded) return;
    request(path`v1/operations/${this.id}/cancel`, { method: "POST", keepalive: true }).catch(
      () => {},
    );
  }

  private resize(size: Size): void {
    if (this.isOpen) post(path`v1/operations/${this.id}/resize`, size).catch(() => {});
  }

  /** One request at a time, so that keys arrive in their order. */
  private async type(text: string): Promise<void> {
    for (const byte of new TextEncoder().encode(text)) this.unsent.push(byte);
    if (this.isSending) return;
    this.isSending = true;
    try {
      while (this.isOpen && this.unsent.length > 0) {
        const body = new Uint8Array(this.unsent.splice(0, largestInput));
        await request(path`v1/operations/${this.id}/input`, { method: "POST", body });
      }
    } catch (error) {
      // Half a command line must not be completed by what is typed later.
      this.unsent = [];
      if (this.isOpen) this.tell({ problem: asProblem(error) });
    }
    this.isSending = false;
  }
}
