// Calls actions with an official TypeScript client, which registers itself and signs in.
// It prints each authorization URL, and reads the redirect that the browser ended at from stdin.

import { createInterface } from "node:readline";

const { version, url, calls } = JSON.parse(process.env.PLAN);
const modules = {
  1: ["index", "streamableHttp", "auth"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`),
  2: ["@modelcontextprotocol/client"],
};
const sdk = Object.assign({}, ...(await Promise.all(modules[version].map((name) => import(name)))));
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

const redirectUrl = "http://127.0.0.1/callback";
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  redirectToAuthorization: (address) => console.log(JSON.stringify({ open: address.href })),
};
for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
  let kept;
  authProvider[name] = () => kept;
  authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => void (kept = value);
}

const client = new sdk.Client({ name: "sign-in", version: "1.0.0" });
const transport = new sdk.StreamableHTTPClientTransport(new URL(url), { authProvider });
await client.connect(transport);
for (const name of calls) {
  const result = await client.callTool({ name, arguments: {} }).catch(async (error) => {
    if (!(error instanceof sdk.UnauthorizedError)) throw error;
    const answer = new URL((await lines.next()).value).searchParams;
    await transport.finishAuth(version === 1 ? answer.get("code") : answer);
    return client.callTool({ name, arguments: {} });
  });
  console.log(JSON.stringify({ text: result.content[0].text }));
}
await client.close();
process.exit();
