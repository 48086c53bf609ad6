export { Browser } from "./browser.js";
export { Provost } from "./client.js";
export { Desktop } from "./desktop.js";
export { Environment } from "./environment.js";
export { ApprovalRequiredError, ConflictError, ForbiddenError, InvalidError, NotFoundError, OverQuotaError, ProblemError, ProvostError, ReplyLostError, TooLargeError, UnauthenticatedError, UnavailableError, UnreachableError, UnsupportedError, } from "./errors.js";
export { Operation } from "./operation.js";
export { Outcome } from "./outcome.js";
export { StepOutcome } from "./steps.js";
