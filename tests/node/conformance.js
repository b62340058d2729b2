// Runs server scenarios of the conformance suite. The suite cannot send a bearer token, so it
// talks to a proxy that adds one and passes everything else on, Host and Origin included.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { fileURLToPath } from "node:url";

const [daemon, authorization, ...scenarios] = process.argv.slice(2);
const suite = new URL("node_modules/.bin/conformance", import.meta.url);

const proxy = createServer((incoming, outgoing) => {
  const options = { method: incoming.method, headers: { ...incoming.headers, authorization } };
  const onward = request(new URL(incoming.url, daemon), options, (reply) =>
    reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
  );
  incoming.pipe(onward);
}).listen(0, "127.0.0.1");
await once(proxy, "listening");

const url = `http://127.0.0.1:${proxy.address().port}/mcp`;
for (const scenario of scenarios) {
  const words = [fileURLToPath(suite), "server", "--url", url, "--scenario", scenario];
  const [status] = await once(spawn(process.execPath, words, { stdio: "inherit" }), "exit");
  if (status !== 0) process.exit(1);
}
process.exit(0);
