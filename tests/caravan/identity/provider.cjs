// npm's oidc-provider on a loopback port, with a few routes under /test/ that only its operator could offer.
// Arguments: the port, and the client's secret.

const { generateKeyPairSync, randomUUID } = require("node:crypto");
const { createServer } = require("node:http");
const { json } = require("node:stream/consumers");

const [port, secret] = process.argv.slice(2);
const issuer = `http://127.0.0.1:${port}`;

const KINDS = {
  RS: ["rsa", { modulusLength: 2048 }],
  ES256: ["ec", { namedCurve: "P-256" }],
  ES384: ["ec", { namedCurve: "P-384" }],
  EdDSA: ["ed25519"],
};
const PEOPLE = {
  olga: { name: "Olga Ops", groups: ["dev", "ops"] },
  ann: { name: "Ann", email: "ann@acme.test", email_verified: true },
  mallory: { name: "admin", email: "ann@acme.test", email_verified: false, role: "admin" },
};

function newKeys() {
  const jwk = (kind) => ({ ...generateKeyPairSync(...kind).privateKey.export({ format: "jwk" }), kid: randomUUID() });
  return Object.fromEntries(Object.entries(KINDS).map(([name, kind]) => [name, jwk(kind)]));
}

async function main() {
  const [{ default: Provider }, jose] = await Promise.all(["oidc-provider", "jose"].map((name) => import(require.resolve(name))));
  const redirect_uris = ["https://caravan.test/auth/callback"];
  const serving = (keys) =>
    new Provider(issuer, {
      jwks: { keys: Object.values(keys) },
      clients: [
        { client_id: "caravan", client_secret: secret, redirect_uris, grant_types: ["authorization_code", "client_credentials"] },
        { client_id: "public", token_endpoint_auth_method: "none", redirect_uris },
      ],
      pkce: { required: () => true },
      claims: { profile: ["name", "role"], email: ["email", "email_verified"], groups: ["groups"] },
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...PEOPLE[sub] }) }),
      features: {
        clientCredentials: { enabled: true },
        resourceIndicators: {
          getResourceServerInfo: (_, audience) => ({ audience, scope: "", accessTokenFormat: "jwt" }),
        },
      },
    }).callback();

  let keys = newKeys();
  let provider = serving(keys);
  let keyFetches = 0;
  const controls = {
    "/test/key-fetches": () => keyFetches,
    "/test/rotate": () => void (provider = serving((keys = newKeys()))),
    "/test/sign": async ({ claims, alg, kid }) => {
      const key = keys[alg] ?? keys.RS;
      // An HMAC is keyed with what the provider publishes.
      const signer = alg.startsWith("HS") ? Buffer.from(key.n, "base64url") : await jose.importJWK(key, alg);
      return new jose.CompactSign(Buffer.from(JSON.stringify(claims))).setProtectedHeader({ alg, kid: kid ?? key.kid }).sign(signer);
    },
  };
  createServer(async (request, response) => {
    keyFetches += request.url === "/jwks";
    const control = controls[request.url];
    if (!control) return provider(request, response);
    response.end(JSON.stringify((await control(await json(request))) ?? null));
  }).listen(port, "127.0.0.1");
}

main();
