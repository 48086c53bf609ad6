// What can go wrong with a request. A denial or a failed command is an `Outcome`, not an error.
export class ProvostError extends Error {
    name = this.constructor.name;
    /** That of the request, if it had one. Sending it again is safe. */
    operation_id;
}
/** The request was never sent. */
export class UnreachableError extends ProvostError {
}
/** The request may have been carried out. */
export class ReplyLostError extends ProvostError {
}
/** A refusal by the daemon. */
export class ProblemError extends ProvostError {
    problem;
    retry_after;
    status;
    rule_id;
    approval_id;
    constructor(
    /** The whole RFC 9457 object. */
    problem, 
    /** In seconds. */
    retry_after) {
        super(problem.detail);
        this.problem = problem;
        this.retry_after = retry_after;
        this.status = problem.status;
        this.rule_id = problem.rule_id;
        this.approval_id = problem.approval_id;
    }
}
/** 400, or bad input that the SDK has found itself. */
export class InvalidError extends ProblemError {
}
export class UnauthenticatedError extends ProblemError {
}
export class ForbiddenError extends ProblemError {
}
/** Nothing was done. Ask again once `approval_id` has been approved. */
export class ApprovalRequiredError extends ForbiddenError {
}
export class NotFoundError extends ProblemError {
}
export class ConflictError extends ProblemError {
}
export class TooLargeError extends ProblemError {
}
export class UnsupportedError extends ProblemError {
}
export class OverQuotaError extends ProblemError {
}
export class UnavailableError extends ProblemError {
}
const BY_STATUS = {
    400: InvalidError,
    401: UnauthenticatedError,
    403: ForbiddenError,
    404: NotFoundError,
    409: ConflictError,
    413: TooLargeError,
    422: UnsupportedError,
    429: OverQuotaError,
    503: UnavailableError,
};
export function invalid(detail) {
    return new InvalidError({ status: 400, detail });
}
/** It says nothing about what an earlier request has set going. */
export function isTurnedAway(error) {
    const kinds = [UnreachableError, UnauthenticatedError, OverQuotaError, UnavailableError];
    return kinds.some((Kind) => error instanceof Kind);
}
export function lostTrackOf(id, cause) {
    const message = `${id} was accepted, and cannot be followed: ${cause.message}`;
    return Object.assign(new ReplyLostError(message, { cause }), { operation_id: id });
}
export function problemError(problem, retryAfter) {
    const needsApproval = problem.status === 403 && problem.approval_id;
    const Kind = needsApproval ? ApprovalRequiredError : (BY_STATUS[problem.status] ?? ProblemError);
    return new Kind(problem, retryAfter);
}
function problemIn(body) {
    try {
        const problem = JSON.parse(body);
        return typeof problem.detail === "string" ? problem : undefined;
    }
    catch {
        return undefined;
    }
}
export function errorOf(status, body, retryAfter = "") {
    const problem = problemIn(body);
    const detail = problem?.detail ?? `the server answered ${status}: ${body.slice(0, 200)}`;
    // A proxy cannot tell whether the daemon has acted.
    if (!problem && [502, 503, 504].includes(status)) {
        return new ReplyLostError(detail);
    }
    const seconds = /^\d+$/.test(retryAfter) ? Number(retryAfter) : undefined;
    return problemError({ ...problem, status, detail }, seconds);
}
