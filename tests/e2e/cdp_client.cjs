// Runs each line of standard input, which is the body of an async function as a JSON string, and
// prints its result or its error. NODE_PATH leads to the packages.
const { createInterface } = require("node:readline");

const AsyncFunction = (async () => {}).constructor;
Object.assign(globalThis, { require, chromium: require("playwright-core").chromium });

async function main() {
  for await (const line of createInterface({ input: process.stdin })) {
    const outcome = await new AsyncFunction(JSON.parse(line))().then(
      (value) => ({ value: value ?? null }),
      (error) => ({ error: String(error.message) }),
    );
    console.log(JSON.stringify(outcome));
  }
  process.exit(0);
}

main();
