import type { components, operations } from "./schema.js";

export type Schemas = components["schemas"];
export type Action = Schemas["Question"];
export type Diff = Schemas["Diff"];
export type Escalation = Schemas["Escalation"];
export type Exit = Schemas["Exit"];
export type Finding = Schemas["Finding"];
export type LogEntry = Schemas["LogEntry"];
export type LogFilter = Omit<NonNullable<operations["log"]["parameters"]["query"]>, "workspace">;
export type Match = Schemas["Match"];
export type Problem = Schemas["Problem"];
export type Rule = Schemas["Guidance"];
export type SandboxStatus = Schemas["Sandbox"];

type Common = Omit<Schemas["Verdict"], "decision"> & { notes: string[] };
export type Allowed = Common & { decision: "allow" };
export type Blocked = Common & { decision: "block" };
/** It waits for a person, who knows it by its `id`. */
export type Escalated = Common & { decision: "escalate" };
export type Verdict = Allowed | Blocked | Escalated;

/** A verdict, which has a `result` only if it allows. */
export type Outcome<Result> = (Allowed & { result: Result }) | Blocked | Escalated;
export type Decided = Verdict & Pick<Schemas["Answer"], "rewritten">;
export type Handover = Verdict & Pick<Schemas["Handover"], "changes" | "artefacts">;
export type Approval = Verdict & Pick<Schemas["Approval"], "escalation">;
export type Written = Outcome<Schemas["Written"]>;

export type Output = Exclude<Schemas["Event"], { type: "verdict" }>;
export type ExecEvent = Schemas["Event"];
export type Finished = Exit & { stdout: string; stderr: string };

export interface SandboxOptions {
  name?: string;
  /** Its processes are ended after this long. What it staged is kept. */
  ttlSeconds?: number;
}

export interface CommandOptions {
  timeoutSeconds?: number;
  /** Keeps standard input open, for `Process.write`. */
  stdin?: boolean;
}

export interface ExecOptions extends CommandOptions {
  /** Aborting kills the command, and all that it started. */
  signal?: AbortSignal;
}

export interface Selection {
  /** A folder or a file. By default, the whole workspace. */
  path?: string;
  glob?: string;
}

export type TaskStatus = Schemas["Task"];
export type TaskEvent = Schemas["TaskEvent"];

export interface TaskOptions
  extends Pick<Schemas["NewTask"], "agent" | "provider" | "base" | "credentials" | "attempts"> {
  /** In place of `agent`: a shell command, which gets the prompt on standard input. */
  agentCommand?: string;
  /** A remote, such as `origin`, to push to and open a pull request on. */
  pullRequest?: string;
  timeoutSeconds?: number;
}

export interface FollowOptions {
  /** The `seq` after which to start. */
  after?: number;
  /** With `false`, only what has happened so far. */
  follow?: boolean;
  signal?: AbortSignal;
}
