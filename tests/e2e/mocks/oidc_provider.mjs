// The npm package oidc-provider, with its own pages for logging in and the device flow.
// Usage: node oidc_provider.mjs NODE_MODULES PORT SETTINGS, where SETTINGS is JSON.
const [modules, port, settings] = process.argv.slice(2);
const { default: Provider } = await import(`${modules}/oidc-provider/lib/index.js`);
const { keys, clients, groups } = JSON.parse(settings);

const provider = new Provider(`http://127.0.0.1:${port}`, {
  jwks: { keys },
  clients: clients.map((client) => ({
    grant_types: ["urn:ietf:params:oauth:grant-type:device_code"],
    response_types: [],
    redirect_uris: [],
    ...client,
  })),
  features: { deviceFlow: { enabled: true } },
  claims: { openid: ["sub"], profile: ["groups"], email: ["email", "email_verified"] },
  conformIdTokenClaims: false,
  findAccount: (_context, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: `${sub}@corp.test`, email_verified: true, groups: groups[sub] }),
  }),
});
provider.listen(Number(port), "127.0.0.1");
