/** A command as its words, a URL, or an entry as in `.mcp.json`. */
export type Server =
  | readonly string[]
  | string
  | URL
  | { type?: string; command: string; args?: readonly string[]; env?: Values; envFile?: string; cwd?: string }
  | { type?: string; url: string | URL; headers?: Values };

type Values = Record<string, string | number | boolean | undefined>;

/** Apart from `cassette`, each is named after the flag with its name. */
export interface Options {
  /** In place of the one named after the test; relative to the test's file. A fleet's is a folder. */
  cassette?: string;
  record?: "none" | "once" | "new" | "all";
  fault?: string | readonly string[];
  /** A stub, the path of a file of them from the test's folder, or an array of such. */
  stub?: Stub | string | readonly (Stub | string)[];
  seed?: number;
  ignore?: string | readonly string[];
  bind?: string | readonly string[];
  var?: Record<string, string>;
  reuse?: boolean;
  readOnly?: string | readonly string[];
  strict?: boolean;
  pace?: number | boolean;
  redact?: string | readonly string[];
  keep?: string | readonly string[];
}

/** What a stub answers with. In any string, `{{request:PATH}}` stands for that value of the request. */
export type Answer =
  | { text: string }
  | { json: unknown }
  | { result: Record<string, unknown> }
  | { error: string | number | { code?: number; message?: string; data?: unknown } }
  | { toolError: string }
  | { recorded: "nearest" };

/** An answer that comes ahead of any recording, and the requests that get it. It is checked against the recording. */
export type Stub = ({ tool: string } | { method: string }) &
  (Answer | { sequence: readonly Answer[] }) & {
    server?: string;
    arguments?: Record<string, unknown>;
    when?: string;
    times?: number;
    unchecked?: boolean;
  };

/** A request that a client made. Secrets in it are hidden. */
export interface Call {
  method: string;
  tool: string | null;
  params: Record<string, unknown>;
  /** When it came, in milliseconds since the Unix epoch. */
  time_ms: number;
  /** The name of the stub that it met. */
  stub?: string;
}

/** What `mcpreel replay --report` writes. */
export interface Report {
  ok: boolean;
  calls: Call[];
  [field: string]: unknown;
}

/** One server, recorded or replayed. All its clients share one position in the cassette. */
export interface Reel {
  /** Starts the server on stdio, as often as you like. The SDK's `StdioClientTransport` takes it. */
  readonly stdio: { command: string; args: string[] };
  /** Where it speaks Streamable HTTP and WebSocket. */
  readonly url: URL;
  readonly cassette: string;
  /** The calls so far, in order, without handshakes and pings. */
  calls(): Promise<Call[]>;
  /** Adds a stub ahead of all others. Rejects if it does not fit the recording. */
  stub(stub: Stub): Promise<void>;
  /** The verdict so far. */
  report(): Promise<Report>;
}

/** The servers of a client's configuration. */
export interface Fleet {
  readonly servers: Readonly<Record<string, Reel>>;
  /** The path of a file in the shape of `.mcp.json`, in which each server leads to its reel. */
  readonly config: string;
}

/** The context that vitest or `node:test` gives a test. */
export type TestContext = VitestContext | NodeContext;

export interface VitestContext {
  task: VitestTask & { id: string; file: { filepath: string }; fails?: boolean; result?: { state: string } };
  onTestFinished(hook: () => Promise<void>): void;
}

export interface VitestTask {
  name: string;
  suite?: VitestTask;
}

export interface NodeContext {
  fullName: string;
  filePath?: string;
  passed?: boolean;
  signal: AbortSignal;
  after(hook: () => Promise<void>): void;
}
