// oidc-provider on loopback. oidc.py starts it, with the package's folder and the options as arguments.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

const { default: Provider, errors } = await import(pathToFileURL(`${process.argv[2]}/lib/index.js`));
const { resources, scopes, accounts, clients } = JSON.parse(process.argv[3]);

const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const url = `http://127.0.0.1:${server.address().port}`;
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(url, {
  clients,
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  scopes: ["openid", "offline_access", ...scopes],
  findAccount: (ctx, id) => accounts[id] && { accountId: id, claims: () => ({ sub: id }) },
  extraTokenClaims: (ctx, token) => accounts[token.accountId].claims,
  issueRefreshToken: (ctx, client) => client.grantTypeAllowed("refresh_token"),
  // The package's own pages load a font from the internet.
  renderError(ctx, details) {
    ctx.body = details;
  },
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      useGrantedResource: () => true,
      getResourceServerInfo(ctx, resource) {
        if (!resources.includes(resource)) throw new errors.InvalidTarget();
        return { scope: scopes.join(" "), audience: resource, accessTokenFormat: "jwt" };
      },
    },
  },
});

const LOGIN_FORM = `<!doctype html><title>Sign in</title>
<form method="post"><label>User <input name="login"></label> <button>Sign in</button></form>`;

/** Consents to what was asked for, less the scopes that the account may not have. */
async function consent({ grantId, session, params, prompt: { details } }) {
  const { accountId } = session;
  const grant = grantId
    ? await provider.Grant.find(grantId)
    : new provider.Grant({ accountId, clientId: params.client_id });
  const allowed = (scope) => !scopes.includes(scope) || accounts[accountId].scopes.includes(scope);
  for (const scope of details.missingOIDCScope ?? []) {
    if (allowed(scope)) grant.addOIDCScope(scope);
    else grant.rejectOIDCScope(scope);
  }
  for (const [resource, asked] of Object.entries(details.missingResourceScopes ?? {})) {
    for (const scope of asked) {
      if (allowed(scope)) grant.addResourceScope(resource, scope);
      else grant.rejectResourceScope(resource, scope);
    }
  }
  return { consent: { grantId: await grant.save() } };
}

async function interact(request, response) {
  const interaction = await provider.interactionDetails(request, response);
  if (interaction.prompt.name === "consent") {
    await provider.interactionFinished(request, response, await consent(interaction));
  } else if (request.method === "POST") {
    const accountId = new URLSearchParams(await text(request)).get("login");
    await provider.interactionFinished(request, response, { login: { accountId } });
  } else {
    response.setHeader("content-type", "text/html").end(LOGIN_FORM);
  }
}

const endpoints = provider.callback();
server.on("request", (request, response) => {
  if (!request.url.startsWith("/interaction/")) return endpoints(request, response);
  interact(request, response).catch((error) => response.writeHead(500).end(String(error)));
});
for (const event of ["authorization", "grant", "registration_create"]) {
  provider.on(`${event}.error`, (ctx, error) => console.log(event, error.error, error.error_description));
}
console.log(`ready: ${url}`);
