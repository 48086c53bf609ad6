export declare class ProvostError extends Error {
    name: string;
    /** That of the request, if it had one. Sending it again is safe. */
    operation_id?: string;
}
/** The request was never sent. */
export declare class UnreachableError extends ProvostError {
}
/** The request may have been carried out. */
export declare class ReplyLostError extends ProvostError {
}
interface Problem {
    status: number;
    detail: string;
    rule_id?: string;
    approval_id?: string;
    [member: string]: unknown;
}
/** A refusal by the daemon. */
export declare class ProblemError extends ProvostError {
    /** The whole RFC 9457 object. */
    readonly problem: Problem;
    /** In seconds. */
    readonly retry_after?: number | undefined;
    readonly status: number;
    readonly rule_id?: string;
    readonly approval_id?: string;
    constructor(
    /** The whole RFC 9457 object. */
    problem: Problem, 
    /** In seconds. */
    retry_after?: number | undefined);
}
/** 400, or bad input that the SDK has found itself. */
export declare class InvalidError extends ProblemError {
}
export declare class UnauthenticatedError extends ProblemError {
}
export declare class ForbiddenError extends ProblemError {
}
/** Nothing was done. Ask again once `approval_id` has been approved. */
export declare class ApprovalRequiredError extends ForbiddenError {
}
export declare class NotFoundError extends ProblemError {
}
export declare class ConflictError extends ProblemError {
}
export declare class TooLargeError extends ProblemError {
}
export declare class UnsupportedError extends ProblemError {
}
export declare class OverQuotaError extends ProblemError {
}
export declare class UnavailableError extends ProblemError {
}
export declare function invalid(detail: string): InvalidError;
/** It says nothing about what an earlier request has set going. */
export declare function isTurnedAway(error: unknown): error is ProvostError;
export declare function lostTrackOf(id: string, cause: ProvostError): ReplyLostError;
export declare function problemError(problem: Problem, retryAfter?: number): ProblemError;
export declare function errorOf(status: number, body: string, retryAfter?: string): ProvostError;
export {};
