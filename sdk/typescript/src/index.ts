export type * as types from "../types.js";
export type { ProvostOptions } from "./address.js";
export type {
  ElementOptions,
  Locator,
  PageOptions,
  Place,
  PointerOptions,
  Upload,
  ViewOptions,
} from "./browser.js";
export { Browser } from "./browser.js";
export { Provost } from "./client.js";
export type { InputOptions, MouseOptions } from "./desktop.js";
export { Desktop } from "./desktop.js";
export { Environment } from "./environment.js";
export {
  ApprovalRequiredError,
  ConflictError,
  ForbiddenError,
  InvalidError,
  NotFoundError,
  OverQuotaError,
  ProblemError,
  ProvostError,
  ReplyLostError,
  TooLargeError,
  UnauthenticatedError,
  UnavailableError,
  UnreachableError,
  UnsupportedError,
} from "./errors.js";
export type { Output } from "./events.js";
export type { FileDetails } from "./files.js";
export { Operation } from "./operation.js";
export { Outcome } from "./outcome.js";
export type {
  Check,
  Command,
  ExecOptions,
  OperationOptions,
  RunOptions,
  Waiting,
} from "./proposals.js";
export type { StepOptions } from "./steps.js";
export { StepOutcome } from "./steps.js";
export type { Step, TaskOptions } from "./tasks.js";
