import { createServer } from "node:http"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { ApiKeys, Authenticator, Jwt } from "effect-harness/http"
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from "jose"
import { describe, expect, it } from "vitest"
import { listenForTest } from "../support/loopback.js"

const grant = { tenantId: "acme", actorId: "kim", permissions: ["read"] } as const

/** The principal, or the error. */
const tryToken = (layer, token: string, env = {}) =>
  Effect.flatMap(Authenticator.Authenticator, ({ authenticate }) => authenticate(Redacted.make(token))).pipe(
    Effect.provide(layer),
    Effect.withConfigProvider(ConfigProvider.fromMap(new Map(Object.entries(env)))),
    Effect.merge,
    Effect.runPromise
  )

describe("API keys", async () => {
  const { key: hidden, entry } = await Effect.runPromise(ApiKeys.mint(grant))
  const key = Redacted.value(hidden)

  it("keeps only a hash, and reads it from a setting as an editor saves it", async () => {
    const HARNESS_API_KEYS = `\uFEFF${JSON.stringify([entry], null, 2).replaceAll("\n", "\r\n")}\r\n`
    expect(HARNESS_API_KEYS).not.toContain(key.slice(4))
    expect(await tryToken(ApiKeys.layerConfig, key, { HARNESS_API_KEYS })).toEqual({ ...grant, roles: [] })
  })

  it.each([
    ["the key", key, /JSON array/],
    ["a list of keys", JSON.stringify([key]), /not the keys/],
    ["the key as the hash", JSON.stringify([{ ...entry, hash: key }]), /entry 1: hash: Expected the hash/],
    ["an empty list", "[]", /at least one/],
    ["a misspelt expiry", JSON.stringify([{ ...entry, expires: "2001-01-01" }]), /entry 1: expires/],
    ["an expiry that is no time", JSON.stringify([{ ...entry, expiresAt: "2001-13-45" }]), /entry 1: expiresAt/],
    ["an unknown permission", JSON.stringify([{ ...entry, permissions: ["admin"] }]), /permissions/],
    ["one key for two tenants", JSON.stringify([entry, { ...entry, tenantId: "globex" }]), /same hash/]
  ])("refuses %s as the setting, and does not repeat a key", async (_, HARNESS_API_KEYS, message) => {
    const error = String(await tryToken(Authenticator.layerConfig, key, { HARNESS_API_KEYS }))
    expect(error).toMatch(message)
    expect(error).toContain("HARNESS_API_KEYS")
    expect(error).not.toContain(key)
  })

  it("says what to set when nothing is, or only half of the JWT settings", async () => {
    expect(String(await tryToken(Authenticator.layerConfig, key))).toContain("needs an authenticator")
    const half = { HARNESS_API_KEYS: JSON.stringify([entry]), HARNESS_JWT_ISSUER: "issuer" }
    expect(String(await tryToken(Authenticator.layerConfig, key, half))).toContain("HARNESS_JWT_AUDIENCE")
  })
})

describe("JWTs", async () => {
  const { publicKey, privateKey } = await generateKeyPair("ES256")
  const jwks = { keys: [await exportJWK(publicKey)] }
  const names = { issuer: "issuer", audience: "harness" }
  const layer = Jwt.layer({ ...names, key: { jwks } })
  const claims = { iss: "issuer", aud: "harness", exp: 2 ** 33, tenant_id: "acme", sub: "kim", scope: "harness:read" }
  const sign = (changes = {}) =>
    new SignJWT({ ...claims, ...changes }).setProtectedHeader({ alg: "ES256" }).sign(privateKey)

  it("takes a setting that is empty as one that is not set", async () => {
    const secret = "s".repeat(32)
    const token = await new SignJWT(claims).setProtectedHeader({ alg: "HS256" }).sign(Buffer.from(secret))
    const env = {
      HARNESS_JWT_ISSUER: "issuer",
      HARNESS_JWT_AUDIENCE: "harness",
      HARNESS_JWT_SECRET: secret,
      HARNESS_JWT_JWKS_URL: "",
      HARNESS_JWT_ROLES_CLAIM: ""
    }
    expect(await tryToken(Jwt.layerConfig, token, env)).toEqual({ ...grant, roles: [] })
    expect(String(await tryToken(Jwt.layerConfig, token, { ...env, HARNESS_JWT_SECRET: "" }))).toContain("exactly one")
  })

  it("grants only the scopes that are meant for the harness", async () => {
    const token = await sign({ scope: "openid approve harness:read harness:starter", roles: ["finance"] })
    expect(await tryToken(layer, token)).toEqual({ ...grant, roles: ["finance"] })
  })

  it("reads the claims that it is told to", async () => {
    const renamed = Jwt.layer({ ...names, key: { jwks }, claims: { tenantId: "org", permissions: "permissions" } })
    const principal = await tryToken(renamed, await sign({ org: "globex", permissions: ["harness:approve"] }))
    expect(principal).toMatchObject({ tenantId: "globex", permissions: ["approve"] })
  })

  it("reads Keycloak's nested roles, by a path or by its keys, and a literal name before a path", async () => {
    const permissions = ["resource_access", "api.example", "roles"]
    const keycloak = Jwt.layer({ ...names, key: { jwks }, claims: { roles: "realm_access.roles", permissions } })
    const nested = {
      realm_access: { roles: ["finance"] },
      resource_access: { "api.example": { roles: ["harness:approve"] }, other: { roles: ["harness:start"] } }
    }
    expect(await tryToken(keycloak, await sign(nested))).toEqual({
      ...grant,
      roles: ["finance"],
      permissions: ["approve"]
    })
    expect((await tryToken(keycloak, await sign({ ...nested, "realm_access.roles": ["flat"] }))).roles).toEqual([
      "flat"
    ])
    expect(await tryToken(keycloak, await sign({ realm_access: null }))).toMatchObject({ roles: [], permissions: [] })
  })

  it("takes a Cognito access token of its own app, and no other token", async () => {
    const options = { audienceClaim: "client_id", scopePrefix: "desk/", tenantId: "globex" } as const
    const cognito = Jwt.layer({ ...names, ...options, key: { jwks } })
    const access = { aud: undefined, client_id: "harness", token_use: "access", scope: "desk/start harness:read" }
    expect(await tryToken(cognito, await sign(access))).toMatchObject({ tenantId: "globex", permissions: ["start"] })
    for (const [changes, claim] of [
      [{ token_use: "id" }, "token_use"],
      [{ token_use: undefined }, "token_use"],
      [{ client_id: "another" }, "client_id"],
      [{ client_id: undefined, aud: "harness" }, "client_id"]
    ] as const) {
      expect((await tryToken(cognito, await sign({ ...access, ...changes }))).message).toContain(claim)
    }
    expect((await tryToken(layer, await sign(access))).message).toContain("aud")
  })

  it("serves Entra's users and its applications from one set of settings", async () => {
    const secret = "s".repeat(32)
    const env = {
      HARNESS_JWT_ISSUER: "issuer",
      HARNESS_JWT_AUDIENCE: "harness",
      HARNESS_JWT_SECRET: secret,
      HARNESS_JWT_TENANT_CLAIM: "tid",
      HARNESS_JWT_ACTOR_CLAIM: '["oid"]',
      HARNESS_JWT_PERMISSIONS_CLAIM: '{"anyOf":["scp","roles"]}'
    }
    const principal = async (grants: object, settings = {}) => {
      const token = new SignJWT({ ...claims, tid: "t", oid: "o", ...grants }).setProtectedHeader({ alg: "HS256" })
      return tryToken(Jwt.layerConfig, await token.sign(Buffer.from(secret)), { ...env, ...settings })
    }
    expect(await principal({ scp: "harness:approve" })).toMatchObject({
      tenantId: "t",
      actorId: "o",
      permissions: ["approve"]
    })
    expect((await principal({ roles: ["harness:start"] })).permissions).toEqual(["start"])
    expect(String(await principal({}, { HARNESS_JWT_AUDIENCE_CLAIM: "none" }))).toContain("audience claim")
    expect(String(await principal({}, { HARNESS_JWT_ROLES_CLAIM: "[oops" }))).toContain("HARNESS_JWT_ROLES_CLAIM")
  })

  it.each([
    [{ iss: "another" }, /iss/],
    [{ aud: "another" }, /aud/],
    [{ exp: undefined }, /exp/],
    [{ exp: 1 }, /expired/],
    [{ nbf: 2 ** 32 }, /nbf/],
    [{ tenant_id: undefined }, /tenant_id/],
    [{ tenant_id: ["acme", "globex"] }, /tenant_id/],
    [{ sub: "" }, /sub/],
    [{ roles: [1] }, /roles/]
  ])("refuses a token with %j", async (changes, message) => {
    expect(await tryToken(layer, await sign(changes))).toMatchObject({
      _tag: "Unauthenticated",
      message: expect.stringMatching(message)
    })
  })

  it("refuses an unsigned token, and one signed with the public key as a secret", async () => {
    const confused = new SignJWT(claims).setProtectedHeader({ alg: "HS256" }).sign(Buffer.from(JSON.stringify(jwks)))
    for (const token of [new UnsecuredJWT(claims).encode(), await confused, "a.b.c"]) {
      expect((await tryToken(layer, token))._tag).toBe("Unauthenticated")
    }
  })

  it("fetches the issuer's keys, and does not blame the caller while it cannot", async () => {
    let status = 500
    const issuer = createServer((_, response) => response.writeHead(status).end(JSON.stringify(jwks)))
    const remote = Jwt.layer({ ...names, key: { jwksUrl: await listenForTest(issuer) } })
    expect((await tryToken(remote, await sign()))._tag).toBe("AuthenticatorUnavailable")
    status = 200
    expect(await tryToken(remote, await sign())).toMatchObject(grant)
  })

  it("refuses settings that would check too little", () => {
    expect(() => Jwt.layer({ ...names, key: { secret: Redacted.make("short") } })).toThrow("32 bytes")
    expect(() => Jwt.layer({ ...names, key: { jwksUrl: "http://issuer.invalid/keys" } })).toThrow("https")
    expect(() => Jwt.layer({ ...names, audience: "", key: { jwks } })).toThrow("audience")
    expect(() => Jwt.layer({ ...names, key: { jwks }, claims: { tenant: "org" } })).toThrow("claims.tenant")
    expect(() => Jwt.layer({ ...names, key: { jwks }, tenantId: "a", claims: { tenantId: "org" } })).toThrow("either")
  })
})
