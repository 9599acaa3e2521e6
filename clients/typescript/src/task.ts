import type { Http } from "./http.js";
import type { FollowOptions, TaskEvent, TaskStatus } from "./types.js";

/** A bug report on its way to a branch or a pull request. */
export class Task {
  readonly #http: Http;

  constructor(
    http: Http,
    readonly id: string,
  ) {
    this.#http = http;
  }

  status(): Promise<TaskStatus> {
    return this.#http.json("get", "/v1/tasks/{task}", { path: { task: this.id } });
  }

  /** In order, until the task has ended. To resume, pass the last `seq` as `after`. */
  async *events({ after, follow, signal }: FollowOptions = {}): AsyncGenerator<TaskEvent, void> {
    const request = { path: { task: this.id }, query: { after, follow }, signal };
    for await (const event of this.#http.lines("get", "/v1/tasks/{task}/events", request)) yield event as TaskEvent;
  }

  /** Such as `patch`, `receipt` or `agent-1.log`. */
  async artefact(name: string): Promise<string> {
    const path = { task: this.id, artefact: name };
    return (await this.#http.json("get", "/v1/tasks/{task}/artefacts/{artefact}", { path })).text;
  }

  /** Resolves once it has ended. */
  cancel(): Promise<TaskStatus> {
    return this.#http.json("post", "/v1/tasks/{task}/cancel", { path: { task: this.id } });
  }
}
