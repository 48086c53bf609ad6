export interface ProvostOptions {
    /** Default: PROVOST_URL. Without one, the daemon of `home`, which is started if need be. */
    url?: string;
    /** Default: PROVOST_TOKEN. */
    token?: string;
    /** The only certificates to trust. Default: PROVOST_CA_FILE, or else Node's roots. */
    ca_file?: string;
    /** Default: PROVOST_HOME, or else the XDG folders. */
    home?: string;
    /** How often a request is sent again, where that is safe. Default: 6. */
    retries?: number;
}
export declare class Address {
    #private;
    readonly url?: string;
    readonly certificates?: string;
    readonly stateFolder: string;
    readonly configFile: string;
    constructor({ url, token, ca_file, home }: ProvostOptions);
    /** Only the owner can name the daemon's own folders. */
    get isOwner(): boolean;
    get socket(): string;
    get headers(): Record<string, string>;
    startDaemon(): Promise<void>;
}
