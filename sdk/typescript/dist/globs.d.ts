/** Tells whether a relative path, or a folder above it, matches any of them. */
export declare function matcher(patterns: string[]): (path: string) => boolean;
