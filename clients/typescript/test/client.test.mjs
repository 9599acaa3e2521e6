// Runs against the installed tarball, in the repository that SHOP names. `scripts/test` sees to both.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { startLocal } from "cofferdam/local";

const cwd = process.env.SHOP;
const { agent, reviewer, close } = await startLocal({ cwd });
after(close);

test("files and commands share a stage that lands on apply", async () => {
  const sandbox = await agent.createSandbox();
  assert.equal((await sandbox.write("src/tax.py", "print(19)\n")).decision, "allow");
  await sandbox.edit("src/tax.py", "19", "20");
  const { result } = await sandbox.exec("python3 src/tax.py; echo careful >&2; exit 3");
  assert.deepEqual([result.stdout, result.stderr, result.status], ["20\n", "careful\n", 3]);
  assert.deepEqual((await sandbox.list({ glob: "*.py" })).result, ["src/cart.py", "src/tax.py"]);
  assert.deepEqual((await sandbox.search("^print")).result, [{ path: "src/tax.py", line: 1, text: "print(20)" }]);
  assert.match((await sandbox.diff()).patch, /\+print\(20\)/);
  assert.equal((await sandbox.apply()).decision, "allow");
  assert.equal(readFileSync(`${cwd}/src/tax.py`, "utf8"), "print(20)\n");
  await sandbox.remove();
  await assert.rejects(sandbox.status(), (error) => error.problem.status === 404);
});

test("bytes and long files come back as they were", async () => {
  const sandbox = await agent.createSandbox();
  await sandbox.write("logo.bin", Uint8Array.of(0, 255, 200));
  assert.deepEqual([...(await sandbox.readBytes("logo.bin")).result], [0, 255, 200]);
  await sandbox.exec(`python3 -c "print('€' * 1500000)" > /tmp/long`);
  assert.ok((await sandbox.read("/tmp/long")).result === `${"€".repeat(1500000)}\n`);
});

test("a process takes input, streams its output, and can be killed", async () => {
  const sandbox = await agent.createSandbox();
  const { result: cat } = await sandbox.spawn("cat", { stdin: true });
  await cat.write("ping\n");
  for await (const event of cat) {
    assert.deepEqual(event, { type: "stdout", text: "ping\n" });
    break;
  }
  await cat.kill();
  assert.equal((await cat.wait()).status, 137);
});

test("leaving a stream kills its command", async () => {
  const sandbox = await agent.createSandbox();
  for await (const event of sandbox.stream("echo up; sleep 600")) {
    if (event.type === "stdout") break;
  }
  const deadline = Date.now() + 60_000;
  while ((await sandbox.status()).commands > 0) assert.ok(Date.now() < deadline);
});

test("only the reviewer approves", async () => {
  const action = { kind: "write", path: ".github/workflows/ci.yml", content: "on: push\n" };
  const { decision, id } = await agent.decide(action);
  assert.equal(decision, "escalate");
  await assert.rejects(agent.approve(id), (error) => error.problem.status === 403);
  assert.equal((await reviewer.approve(id, "fine")).escalation.state, "approved");
  assert.equal((await agent.decide(action)).decision, "allow");
  const kinds = [];
  for await (const entry of reviewer.log({ limit: 2 })) kinds.push(entry.kind);
  assert.ok(kinds.includes("approval"));
});

test("a program that is missing, or a name that is a route, is an error", async () => {
  await assert.rejects(startLocal({ cwd, program: "./no-such-program" }), /cannot start .*ENOENT/);
  await assert.rejects(agent.sandbox("..").status(), TypeError);
});

test("a task is queued, followed while a worker does it, and replayed", async () => {
  const task = await reviewer.fix("The notes are wrong", { agentCommand: "echo right >> notes.txt" });
  const { value: queued } = await task.events({ follow: false }).next();
  assert.equal(queued.type, "queued");
  spawn("cofferdam", ["worker", "--until-idle"], { cwd, env: { ...process.env, SANDBOX_PROVIDER: "local" } });
  const types = [];
  for await (const event of task.events({ after: queued.seq })) types.push(event.type);
  assert.deepEqual([types[0], types.at(-1)], ["step", "succeeded"]);
  assert.match(await task.artefact("patch"), /\+right/);
  assert.equal((await task.status()).branch, `cofferdam/${task.id}`);
  await (await reviewer.fix("Never mind")).cancel();
  assert.deepEqual(
    (await reviewer.tasks()).map(({ state }) => state),
    ["succeeded", "cancelled"],
  );
});
