import { type Connection, Http } from "./http.js";
import { Sandbox } from "./sandbox.js";
import { Task } from "./task.js";
import type {
  Action,
  Approval,
  Decided,
  Escalation,
  LogEntry,
  LogFilter,
  Rule,
  SandboxOptions,
  SandboxStatus,
  TaskOptions,
  TaskStatus,
} from "./types.js";

/** A connection to `cofferdam serve`. */
export class Cofferdam {
  readonly #http: Http;

  constructor(connection: Connection) {
    this.#http = new Http(connection);
  }

  /** Judges one action against the working tree, without carrying it out. */
  async decide(action: Action): Promise<Decided> {
    return (await this.#http.json("post", "/v1/decide", { body: action })) as Decided;
  }

  async rulesFor(path: string): Promise<Rule[]> {
    return (await this.#http.json("get", "/v1/rules", { query: { path } })).rules;
  }

  async createSandbox({ name, ttlSeconds }: SandboxOptions = {}): Promise<Sandbox> {
    const created = await this.#http.json("post", "/v1/sandboxes", { body: { name, ttl_seconds: ttlSeconds } });
    return this.sandbox(created.name);
  }

  /** One that exists already. */
  sandbox(name: string): Sandbox {
    return new Sandbox(this.#http, name);
  }

  async sandboxes(): Promise<SandboxStatus[]> {
    return (await this.#http.json("get", "/v1/sandboxes", {})).sandboxes;
  }

  /** What waits for a person, oldest first. */
  async escalations(): Promise<Escalation[]> {
    const all: Escalation[] = [];
    for (let offset = 0; ; ) {
      const { escalations, next } = await this.#http.json("get", "/v1/escalations", { query: { offset } });
      all.push(...escalations);
      if (typeof next !== "number") return all;
      offset = next;
    }
  }

  /** By the id of any verdict on it. */
  escalation(id: string): Promise<Escalation> {
    return this.#http.json("get", "/v1/escalations/{id}", { path: { id } });
  }

  /** Asks a person for an exception to a block. */
  request(id: string, why: string): Promise<Escalation> {
    return this.#http.json("post", "/v1/escalations/{id}/request", { path: { id }, body: { why } });
  }

  /** Lands a refused change, or lets a refused action pass once. Needs the reviewer's token. */
  async approve(id: string, note?: string): Promise<Approval> {
    return (await this.#http.json("post", "/v1/escalations/{id}/approve", {
      path: { id },
      body: { note },
    })) as Approval;
  }

  /** Needs the reviewer's token. */
  reject(id: string, note?: string): Promise<Escalation> {
    return this.#http.json("post", "/v1/escalations/{id}/reject", { path: { id }, body: { note } });
  }

  /** Queues a task for `cofferdam worker`. Like all about tasks, it needs the reviewer's token. */
  async fix(report: string, { agentCommand, pullRequest, timeoutSeconds, ...rest }: TaskOptions = {}): Promise<Task> {
    const renamed = { agent_command: agentCommand, pull_request: pullRequest, timeout_seconds: timeoutSeconds };
    return this.task((await this.#http.json("post", "/v1/tasks", { body: { report, ...rest, ...renamed } })).id);
  }

  /** One that exists already. */
  task(id: string): Task {
    return new Task(this.#http, id);
  }

  /** Oldest first. */
  async tasks(): Promise<TaskStatus[]> {
    const all: TaskStatus[] = [];
    for (let offset = 0; ; ) {
      const { tasks, next } = await this.#http.json("get", "/v1/tasks", { query: { offset } });
      all.push(...tasks);
      if (typeof next !== "number") return all;
      offset = next;
    }
  }

  /** The ledger, oldest first. */
  async *log(filter: LogFilter = {}): AsyncGenerator<LogEntry, void> {
    for (let after = filter.after ?? 0; ; ) {
      const { events, next } = await this.#http.json("get", "/v1/log", { query: { ...filter, after } });
      yield* events;
      if (typeof next !== "number") return;
      after = next;
    }
  }

  /** As `cofferdam stats --json` gives them. Needs the reviewer's token. */
  stats(days?: number, page: { after?: string; limit?: number } = {}): Promise<Record<string, unknown>> {
    return this.#http.json("get", "/v1/stats", { query: { days, ...page } });
  }
}
