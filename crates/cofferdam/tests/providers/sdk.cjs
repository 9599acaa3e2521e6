// Uses `cofferdam serve --e2b` through E2B's JavaScript SDK. Prints the id of the one sandbox that it leaves.

const { deepEqual, equal, ok, rejects } = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const { AuthenticationError, FileNotFoundError, Sandbox, TimeoutError } = require('e2b');

async function commands(box) {
  const done = await box.commands.run('echo $BOX $OWN; basename $PWD >&2', { envs: { OWN: 'a-private-value' }, cwd: 'docs' });
  deepEqual([done.stdout, done.stderr, done.exitCode], ['box a-private-value\n', 'docs\n', 0]);
  await rejects(box.commands.run('exit 3'), { exitCode: 3 });
  await rejects(box.commands.run('sleep 600', { timeoutMs: 1000 }), TimeoutError);
  await rejects(box.commands.run('git push -f'), /force-push/);

  const reader = await box.commands.run('tr a-z A-Z', { background: true, stdin: true });
  ok((await box.commands.list()).some(({ pid }) => pid === reader.pid));
  await reader.disconnect();
  const again = await box.commands.connect(reader.pid);
  await box.commands.sendStdin(reader.pid, 'shout');
  await box.commands.closeStdin(reader.pid);
  equal((await again.wait()).stdout, 'SHOUT');

  const sleeper = await box.commands.run('sleep 600', { background: true });
  ok(await sleeper.kill());
  await rejects(sleeper.wait(), { exitCode: -1 });
}

async function files(box) {
  const noise = new Uint8Array(randomBytes(100_000));
  await box.files.write('/tmp/noise', noise.buffer);
  deepEqual(await box.files.read('/tmp/noise', { format: 'bytes' }), noise);
  await box.files.write([{ path: 'scratch/a.txt', data: '1' }, { path: 'scratch/deep/b.txt', data: '' }]);
  equal(await box.files.read('scratch/deep/b.txt'), '');
  deepEqual((await box.files.list('scratch')).map(({ name, type }) => [name, type]), [['a.txt', 'file'], ['deep', 'dir']]);
  deepEqual([await box.files.makeDir('scratch/new'), await box.files.makeDir('scratch/new')], [true, false]);
  equal((await box.files.rename('scratch/a.txt', 'scratch/new/c.txt')).size, 1);
  await box.files.remove('scratch');
  equal(await box.files.exists('scratch'), false);
  await rejects(box.files.read('scratch/a.txt'), FileNotFoundError);
  await rejects(box.files.write('src/cart.py', 'def total(:\n'), /syntax/);
  await rejects(box.files.read('.env'), /Read\(\.env\)/);
}

async function lifecycle(box) {
  await rejects(Sandbox.create({ apiKey: 'e2b_0000' }), AuthenticationError);
  const metadata = { run: 'r 1&%+é' };
  const made = [await Sandbox.create({ metadata }), await Sandbox.create({ metadata })];
  const pages = Sandbox.list({ query: { metadata }, limit: 1 });
  for (const one of made.toReversed()) {
    deepEqual((await pages.nextItems()).map((it) => [it.sandboxId, it.metadata]), [[one.sandboxId, metadata]]);
    await one.kill();
    equal(await one.isRunning(), false);
  }
  equal(pages.hasNext, false);

  await box.setTimeout(7_200_000);
  ok((await box.getInfo()).endAt > Date.now() + 3_600_000);
  await box.commands.run('getent hosts api.test');
  await box.updateNetwork({ allowOut: ['other.test'], denyOut: ['0.0.0.0/0'] });
  await rejects(box.commands.run('getent hosts api.test || getent hosts other.test'), { exitCode: 2 });
  await box.pause();
  equal((await box.getInfo()).state, 'paused');
  ok(await (await Sandbox.connect(box.sandboxId, { timeoutMs: 600_000 })).isRunning());
}

Sandbox.create({ envs: { BOX: 'box' }, timeoutMs: 900_000 }).then(async (box) => {
  for (const check of [commands, files, lifecycle]) await check(box);
  await box.files.write('made/by/sdk.txt', 'hello\n');
  console.log(box.sandboxId);
});
