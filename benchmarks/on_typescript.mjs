// The benchmark's tools on the TypeScript SDK. workload.py puts `const FINDS = ...` above this.
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import * as z from "zod";

const tools = [];

function tool(name, description, input, output, run) {
  const config = {
    description,
    inputSchema: z.object(input),
    outputSchema: z.object(output),
    annotations: { readOnlyHint: true },
  };
  const handler = async (args) => {
    const value = run(args);
    return { content: [{ type: "text", text: JSON.stringify(value) }], structuredContent: value };
  };
  tools.push([name, config, handler]);
}

for (let n = 0; n < FINDS; n++) {
  tool(
    `find${n}`,
    `Find the records of kind ${n} whose title contains the text.`,
    {
      text: z.string().min(1).max(200),
      filter: z.object({ owner: z.string(), tags: z.array(z.string()) }),
      limit: z.int().min(1).max(100).default(20),
      state: z.enum(["open", "closed"]).default("open"),
    },
    { items: z.array(z.object({ id: z.int(), title: z.string(), owner: z.string() })), limit: z.int() },
    ({ text, filter, limit }) => ({
      items: [0, 1, 2].map((id) => ({ id, title: text, owner: filter.owner })),
      limit,
    }),
  );
}

const rows = z.array(
  z.object({ id: z.int(), title: z.string(), total: z.number(), paid: z.boolean(), tags: z.array(z.string()) }),
);
const row = (_, n) => ({ id: n, title: `Order ${n}`, total: n + 0.5, paid: n % 2 === 0, tags: ["a", "b"] });
tool("give_rows", "Give some rows.", { count: z.int() }, { rows }, ({ count }) => ({
  rows: Array.from({ length: count }, row),
}));
tool("take_rows", "Count the rows.", { rows }, { count: z.int() }, (input) => ({ count: input.rows.length }));

function makeServer() {
  const server = new McpServer({ name: "bench", version: "1" });
  for (const each of tools) server.registerTool(...each);
  return server;
}

if (process.argv[2] === "stdio") {
  const { serveStdio } = await import("@modelcontextprotocol/server/stdio");
  serveStdio(makeServer);
} else {
  const { createServer } = await import("node:http");
  const node = await import("@modelcontextprotocol/node");
  const guards = [node.localhostHostValidation(), node.localhostOriginValidation()];
  // The SDK makes a server for each request of 2026-07-28, and one for each session before that.
  const modern = node.toNodeHandler(createMcpHandler(makeServer));
  const sessions = new Map();

  async function openSession() {
    const transport = new node.NodeStreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    await makeServer().connect(transport);
    return transport;
  }

  createServer(async (request, response) => {
    if (!guards.every((guard) => guard(request, response))) return;
    if (request.headers["mcp-protocol-version"] === "2026-07-28") return modern(request, response);
    const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await openSession());
    await transport.handleRequest(request, response);
  }).listen(Number(process.argv[4]), "127.0.0.1");
}
