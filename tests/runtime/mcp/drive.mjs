// Lists a server's tools and makes some calls with an official TypeScript client.
// Reads {version, revision, stdio | url + token, calls} on stdin, and prints what it saw.

import { json } from "node:stream/consumers";

const plan = await json(process.stdin);
const info = { name: "drive", version: "1.0.0" };
const capabilities = { elicitation: { form: {} } };
const http = { requestInit: { headers: { authorization: `Bearer ${plan.token}` } } };
const questions = [];
let approving;

function answer(request) {
  questions.push(request.params.message);
  return approving ? { action: "accept", content: { approve: true } } : { action: "decline" };
}

async function version1() {
  const sdk = (path) => import(`@modelcontextprotocol/sdk/${path}.js`);
  const { Client } = await sdk("client/index");
  const { StdioClientTransport } = await sdk("client/stdio");
  const { StreamableHTTPClientTransport } = await sdk("client/streamableHttp");
  const { ElicitRequestSchema } = await sdk("types");
  const client = new Client(info, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, answer);
  return { client, StdioClientTransport, StreamableHTTPClientTransport };
}

async function version2() {
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const mode = plan.revision >= "2026-07-28" ? "auto" : "legacy";
  const client = new Client(info, { capabilities, versionNegotiation: { mode } });
  client.setRequestHandler("elicitation/create", answer);
  return { client, StdioClientTransport, StreamableHTTPClientTransport };
}

const { client, ...sdk } = await (plan.version === 1 ? version1() : version2());
const transport = plan.stdio
  ? new sdk.StdioClientTransport(plan.stdio)
  : new sdk.StreamableHTTPClientTransport(new URL(plan.url), http);

// Both versions tell the transport what they agreed on; version 1 tells nobody else.
let revision;
const setRevision = transport.setProtocolVersion?.bind(transport);
transport.setProtocolVersion = (agreed) => {
  revision = agreed;
  setRevision?.(agreed);
};

const errors = [];
client.onerror = (error) => errors.push(String(error));
await client.connect(transport);
try {
  // From here on, the client checks each result against the listed output schema.
  const { tools } = await client.listTools();
  const calls = {};
  for (const [label, [name, args, approve]] of Object.entries(plan.calls)) {
    approving = approve;
    const outcome = await client
      .callTool({ name, arguments: args })
      .catch((error) => ({ thrown: { code: error.code, message: error.message } }));
    calls[label] = { ...outcome, questions: questions.splice(0) };
  }
  console.log(JSON.stringify({ revision, server: client.getServerVersion(), tools, calls, errors }));
} finally {
  await client.close();
}
