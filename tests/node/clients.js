// Lists and calls String's tool with each official client, printing one line of JSON a run.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [command, url, headers] = process.argv.slice(2);
const info = { name: "test", version: "1" };
const stdio = (Transport) => new Transport({ command, args: ["--mcp"], env: process.env });
const http = (Transport) =>
  new Transport(new URL(url), { requestInit: { headers: JSON.parse(headers) } });
const negotiating = (mode) => new Client(info, { versionNegotiation: { mode } });

for (const [client, transport] of [
  [new ClientV1(info), stdio(StdioV1)],
  [negotiating("legacy"), stdio(StdioClientTransport)],
  [negotiating("auto"), stdio(StdioClientTransport)],
  [new ClientV1(info), http(HttpV1)],
  [negotiating("legacy"), http(StreamableHTTPClientTransport)],
  [negotiating("auto"), http(StreamableHTTPClientTransport)],
]) {
  await client.connect(transport);
  const { tools } = await client.listTools();
  const result = await client.callTool({
    name: "string",
    arguments: { topic: "main", cmd: "/open a.md" },
  });
  const revision = client.getNegotiatedProtocolVersion?.() ?? null;
  console.log(JSON.stringify({ revision, tools, result }));
  await client.close();
}
