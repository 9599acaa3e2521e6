import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { createInterface } from "node:readline";
import { Cofferdam } from "./cofferdam.js";

export interface LocalOptions {
  /** A folder of the workspace. By default, the current one. */
  cwd?: string;
  /** By default `cofferdam`, from the PATH. */
  program?: string;
}

export interface LocalServer {
  url: string;
  /** Give this one to the agent. */
  agent: Cofferdam;
  /** This one can approve, so keep it for a person. */
  reviewer: Cofferdam;
  /** Ends the server and its sandboxes' processes. What is staged is kept. */
  close(): Promise<void>;
}

/** Starts a `cofferdam serve` of its own, on a free port of the loopback and with new tokens. */
export async function startLocal({
  cwd = process.cwd(),
  program = "cofferdam",
}: LocalOptions = {}): Promise<LocalServer> {
  const tokens = { COFFERDAM_AGENT_TOKEN: newToken(), COFFERDAM_REVIEWER_TOKEN: newToken() };
  const server = spawn(program, ["serve", "--listen", "127.0.0.1:0"], {
    cwd,
    env: { ...process.env, ...tokens },
    stdio: ["ignore", "pipe", "pipe"],
  });
  let complaint = "";
  server.stderr.setEncoding("utf8").on("data", (text: string) => {
    complaint = (complaint + text).slice(-4000);
  });
  const stop = () => server.kill("SIGTERM");
  process.once("exit", stop);
  const ended = new Promise<void>((resolve) => {
    server.on("error", (error) => {
      complaint = error.message;
    });
    server.once("close", () => {
      process.off("exit", stop);
      resolve();
    });
  });
  const url = await new Promise<string>((resolve, reject) => {
    createInterface({ input: server.stdout }).on("line", (line) => {
      const [address] = /http:\/\/[^/\s]+/.exec(line) ?? [];
      if (address) resolve(address);
    });
    ended.then(() => reject(new Error(`cannot start ${program}: ${complaint.trim()}`)));
  });
  return {
    url,
    agent: new Cofferdam({ url, token: tokens.COFFERDAM_AGENT_TOKEN }),
    reviewer: new Cofferdam({ url, token: tokens.COFFERDAM_REVIEWER_TOKEN }),
    close: () => {
      stop();
      return ended;
    },
  };
}

function newToken(): string {
  return randomBytes(16).toString("hex");
}
