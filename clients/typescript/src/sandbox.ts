import type { Http } from "./http.js";
import { gather, Process } from "./process.js";
import type {
  CommandOptions,
  Diff,
  ExecEvent,
  ExecOptions,
  Finished,
  Handover,
  Match,
  Outcome,
  Output,
  SandboxOptions,
  SandboxStatus,
  Selection,
  Verdict,
  Written,
} from "./types.js";

const PAGE = 1000;

/** Files and commands that share one stage. Nothing reaches the working tree before `apply`. */
export class Sandbox {
  readonly #http: Http;
  readonly #path: { sandbox: string };

  constructor(
    http: Http,
    readonly name: string,
  ) {
    this.#http = http;
    this.#path = { sandbox: name };
  }

  /** Throws if the file is not UTF-8. */
  async read(path: string): Promise<Outcome<string>> {
    const outcome = await this.readBytes(path);
    if (outcome.decision !== "allow") return outcome;
    return { ...outcome, result: new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(outcome.result) };
  }

  async readBytes(path: string): Promise<Outcome<Uint8Array>> {
    const outcome = await allPages((offset) =>
      this.#http.json("get", "/v1/sandboxes/{sandbox}/file", { path: this.#path, query: { path, offset } }),
    );
    if (outcome.decision !== "allow") return outcome;
    const parts = outcome.result.map(({ content, base64 }) => Buffer.from(content, base64 ? "base64" : "utf8"));
    return { ...outcome, result: Buffer.concat(parts) };
  }

  /** The files that git tracks or would add. */
  async list(selection: Selection = {}): Promise<Outcome<string[]>> {
    const outcome = await allPages((offset) =>
      this.#http.json("get", "/v1/sandboxes/{sandbox}/files", {
        path: this.#path,
        query: { ...selection, offset, limit: PAGE },
      }),
    );
    return outcome.decision === "allow"
      ? { ...outcome, result: outcome.result.flatMap((page) => page.files) }
      : outcome;
  }

  async search(pattern: string, selection: Selection = {}): Promise<Outcome<Match[]>> {
    const outcome = await allPages((offset) =>
      this.#http.json("get", "/v1/sandboxes/{sandbox}/search", {
        path: this.#path,
        query: { ...selection, pattern, offset, limit: PAGE },
      }),
    );
    return outcome.decision === "allow"
      ? { ...outcome, result: outcome.result.flatMap((page) => page.matches) }
      : outcome;
  }

  async write(path: string, content: string | Uint8Array): Promise<Written> {
    const body =
      typeof content === "string" ? { content } : { content: Buffer.from(content).toString("base64"), base64: true };
    return (await this.#http.json("put", "/v1/sandboxes/{sandbox}/file", {
      path: this.#path,
      query: { path },
      body,
    })) as Written;
  }

  /** `oldText` must occur once, unless `all` is set. */
  async edit(
    path: string,
    oldText: string,
    newText: string,
    { all = false }: { all?: boolean } = {},
  ): Promise<Written> {
    const body = { path, old_text: oldText, new_text: newText, replace_all: all };
    return (await this.#http.json("post", "/v1/sandboxes/{sandbox}/edit", { path: this.#path, body })) as Written;
  }

  /** Takes a unified diff. */
  async patch(patch: string): Promise<Written> {
    return (await this.#http.json("post", "/v1/sandboxes/{sandbox}/patch", {
      path: this.#path,
      body: { patch },
    })) as Written;
  }

  async delete(path: string): Promise<Written> {
    return (await this.#http.json("delete", "/v1/sandboxes/{sandbox}/file", {
      path: this.#path,
      query: { path },
    })) as Written;
  }

  /** Runs a shell command to its end. */
  async exec(command: string, options: ExecOptions = {}): Promise<Outcome<Finished>> {
    const events = this.stream(command, options);
    const { value: first } = await events.next();
    if (first?.type !== "verdict") throw new Error("the server hung up before its verdict");
    const verdict = { ...first.verdict, notes: first.notes } as Verdict;
    if (verdict.decision === "allow") return { ...verdict, result: await gather(events as AsyncIterable<Output>) };
    await events.return();
    return verdict;
  }

  /** The verdict, then the output, then the exit. Leaving the loop early kills the command. */
  stream(command: string, options: ExecOptions = {}): AsyncGenerator<ExecEvent, void> {
    const request = { path: this.#path, body: launch(command, options), signal: options.signal };
    return this.#http.lines("post", "/v1/sandboxes/{sandbox}/exec", request) as AsyncGenerator<ExecEvent, void>;
  }

  /** Starts a command in the background. */
  async spawn(command: string, options: CommandOptions = {}): Promise<Outcome<Process>> {
    const request = { path: this.#path, body: launch(command, options) };
    const { result, ...verdict } = await this.#http.json("post", "/v1/sandboxes/{sandbox}/processes", request);
    return (result ? { ...verdict, result: this.process(result.id) } : verdict) as Outcome<Process>;
  }

  process(id: string): Process {
    return new Process(this.#http, this.name, id);
  }

  async diff(): Promise<Omit<Diff, "next">> {
    for (let patch = "", offset = 0; ; ) {
      const { next, ...part } = await this.#http.json("get", "/v1/sandboxes/{sandbox}/diff", {
        path: this.#path,
        query: { offset },
      });
      patch += part.patch;
      if (typeof next !== "number") return { ...part, patch };
      offset = next;
    }
  }

  /** With `runEvidence`, it first runs the rules' commands that have not passed on this tree. */
  async check({ runEvidence = false }: { runEvidence?: boolean } = {}): Promise<Handover> {
    const request = { path: this.#path, query: { run_evidence: runEvidence } };
    return (await this.#http.json("post", "/v1/sandboxes/{sandbox}/check", request)) as Handover;
  }

  /** Lands all that is staged, if it is allowed. */
  async apply({ runEvidence = false }: { runEvidence?: boolean } = {}): Promise<Handover> {
    const request = { path: this.#path, query: { run_evidence: runEvidence } };
    return (await this.#http.json("post", "/v1/sandboxes/{sandbox}/apply", request)) as Handover;
  }

  /** Returns whether anything was staged. */
  async discard(): Promise<boolean> {
    return (await this.#http.json("post", "/v1/sandboxes/{sandbox}/discard", { path: this.#path })).discarded;
  }

  status(): Promise<SandboxStatus> {
    return this.#http.json("get", "/v1/sandboxes/{sandbox}", { path: this.#path });
  }

  pause(): Promise<SandboxStatus> {
    return this.#http.json("post", "/v1/sandboxes/{sandbox}/pause", { path: this.#path });
  }

  resume(): Promise<SandboxStatus> {
    return this.#http.json("post", "/v1/sandboxes/{sandbox}/resume", { path: this.#path });
  }

  /** Ends its processes, and keeps its stage. */
  stop(): Promise<SandboxStatus> {
    return this.#http.json("post", "/v1/sandboxes/{sandbox}/stop", { path: this.#path });
  }

  expireIn(seconds: number): Promise<SandboxStatus> {
    return this.#http.json("put", "/v1/sandboxes/{sandbox}/expiry", {
      path: this.#path,
      body: { ttl_seconds: seconds },
    });
  }

  /** A new sandbox with a copy of this one's stage. */
  async fork({ name, ttlSeconds }: SandboxOptions = {}): Promise<Sandbox> {
    const request = { path: this.#path, body: { name, ttl_seconds: ttlSeconds } };
    return new Sandbox(this.#http, (await this.#http.json("post", "/v1/sandboxes/{sandbox}/fork", request)).name);
  }

  /** Deletes it, with all that has not landed. */
  remove(): Promise<void> {
    return this.#http.json("delete", "/v1/sandboxes/{sandbox}", { path: this.#path });
  }
}

function launch(command: string, { timeoutSeconds, stdin }: CommandOptions) {
  return { command, timeout_seconds: timeoutSeconds, stdin };
}

async function allPages<Page extends { next?: number | null }>(
  fetchPage: (offset: number) => Promise<{ result?: Page; notes: string[] }>,
): Promise<Outcome<Page[]>> {
  const pages: Page[] = [];
  const notes: string[] = [];
  for (let offset = 0; ; ) {
    const { result, ...verdict } = await fetchPage(offset);
    notes.push(...verdict.notes);
    if (!result) return { ...verdict, notes } as Outcome<Page[]>;
    pages.push(result);
    if (typeof result.next !== "number") return { ...verdict, notes, result: pages } as Outcome<Page[]>;
    offset = result.next;
  }
}
