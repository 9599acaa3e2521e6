import type { Http } from "./http.js";
import type { Finished, Output } from "./types.js";

/** A command that runs in a sandbox. Iterating gives its output from the start, and then its exit. */
export class Process implements AsyncIterable<Output> {
  readonly #http: Http;
  readonly #path: { sandbox: string; process: string };

  constructor(
    http: Http,
    sandbox: string,
    readonly id: string,
  ) {
    this.#http = http;
    this.#path = { sandbox, process: id };
  }

  [Symbol.asyncIterator](): AsyncIterator<Output> {
    const lines = this.#http.lines("get", "/v1/sandboxes/{sandbox}/processes/{process}/output", { path: this.#path });
    return lines as AsyncIterator<Output>;
  }

  wait(): Promise<Finished> {
    return gather(this);
  }

  /** Needs `stdin: true` at the start. */
  write(text: string, { close = false }: { close?: boolean } = {}): Promise<void> {
    const request = { path: this.#path, body: { text, close } };
    return this.#http.json("post", "/v1/sandboxes/{sandbox}/processes/{process}/input", request);
  }

  kill(signal: "INT" | "TERM" | "KILL" = "KILL"): Promise<void> {
    const request = { path: this.#path, body: { signal } };
    return this.#http.json("post", "/v1/sandboxes/{sandbox}/processes/{process}/kill", request);
  }
}

export async function gather(events: AsyncIterable<Output>): Promise<Finished> {
  const streams = { stdout: "", stderr: "" };
  for await (const event of events) {
    if (event.type === "exit") return { ...event.exit, ...streams };
    streams[event.type] += event.text;
  }
  throw new Error("the server hung up before the command ended");
}
