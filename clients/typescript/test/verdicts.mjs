// Stages each of the files given as JSON in a sandbox of its own, and prints the verdicts.
import { startLocal } from "cofferdam/local";

const { agent, close } = await startLocal({ cwd: process.env.SHOP });
const verdicts = [];
for (const [path, content] of JSON.parse(process.argv[2])) {
  verdicts.push(await (await agent.createSandbox()).write(path, content));
}
await close();
console.log(JSON.stringify(verdicts));
