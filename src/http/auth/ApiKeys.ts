import { createHash, randomBytes } from "node:crypto"
import * as Clock from "effect/Clock"
import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { Authenticator, Principal, type Service, Unauthenticated } from "../../app/Authenticator.js"
import { defining, demand } from "../../contract/checks.js"
import { describeParseError } from "../../contract/describe.js"
import { InvalidRequest } from "../../contract/errors.js"

const KEY_PREFIX = "ehk_"

const Grant = Schema.Struct({
  ...Principal.fields,
  roles: Schema.optional(Principal.fields.roles),
  /** ISO 8601, as a date or with a time zone. The key never expires without it. */
  expiresAt: Schema.optional(
    Schema.String.pipe(
      Schema.filter((time) => /^\d{4}-\d\d-\d\d(T.+(Z|[+-]\d\d:\d\d))?$/.test(time) && Date.parse(time) > 0, {
        message: () => 'Expected a time such as "2030-01-31" or "2030-01-31T12:00:00Z"'
      })
    )
  )
})
/** Whom a key stands for, and what it may do. */
export type Grant = typeof Grant.Type

const Entry = Schema.Struct({
  hash: Schema.String.pipe(
    // The message leaves the value out, since it may be a key that was pasted here by mistake.
    Schema.pattern(/^sha256:[0-9a-f]{64}$/, { message: () => "Expected the hash that minting gave, not the key" })
  ),
  ...Grant.fields
})
/** What the server keeps of a key. It is plain JSON, and the key cannot be worked out from it. */
export type Entry = typeof Entry.Type

// A misspelt `expiresAt` would otherwise make a key that lasts for ever.
const strict = { onExcessProperty: "error" } as const

// A key is 256 random bits, so a slow hash would add nothing.
const hashOf = (key: string): string => `sha256:${createHash("sha256").update(key).digest("hex")}`

/** Makes a key for its holder, and the entry for the server. */
export const mint = (
  grant: Grant
): Effect.Effect<{ readonly key: Redacted.Redacted<string>; readonly entry: Entry }, InvalidRequest> =>
  Effect.mapBoth(Schema.validate(Grant)(grant, strict), {
    onFailure: (error) => new InvalidRequest({ message: describeParseError(error) }),
    onSuccess: (checked) => {
      const key = KEY_PREFIX + randomBytes(32).toString("base64url")
      return { key: Redacted.make(key), entry: { hash: hashOf(key), ...checked } }
    }
  })

/** Throws on a list that is not usable. */
const make = (given: unknown): Service => {
  demand(Array.isArray(given) && given.length > 0, "Expected an array of at least one entry")
  demand(
    given.every((entry) => typeof entry === "object"),
    "Expected the entries that minting gave, not the keys"
  )
  const entries = given.map((entry, index) =>
    Either.getOrThrowWith(
      Schema.decodeUnknownEither(Entry)(entry, strict),
      (error) => new Error(`entry ${index + 1}: ${describeParseError(error)}`)
    )
  )
  const byHash = new Map(entries.map((entry) => [entry.hash, entry]))
  demand(byHash.size === entries.length, "Two entries have the same hash")
  return {
    authenticate: Effect.fnUntraced(function* (token) {
      const entry = byHash.get(hashOf(Redacted.value(token)))
      if (entry === undefined) return yield* new Unauthenticated({ message: "The API key is not known" })
      const { tenantId, actorId, roles = [], permissions, expiresAt } = entry
      if (expiresAt !== undefined && Date.parse(expiresAt) <= (yield* Clock.currentTimeMillis)) {
        return yield* new Unauthenticated({ message: `The API key expired at ${expiresAt}` })
      }
      return { tenantId, actorId, roles, permissions }
    })
  }
}

const parseJson = (text: string): unknown =>
  // The parser's own message quotes the text, which may be a key.
  Either.getOrThrowWith(
    Either.try(() => JSON.parse(text.trim())),
    () => new Error("Expected a JSON array of the entries that minting gave")
  )

/** Accepts the keys of these entries. Throws `InvalidDefinition` on a list that is not usable. */
export const layer = (entries: ReadonlyArray<Entry>): Layer.Layer<Authenticator> =>
  Layer.succeed(
    Authenticator,
    defining("ApiKeys", () => make(entries))
  )

/** As `layer`, with the entries from `HARNESS_API_KEYS`, a JSON array. */
export const layerConfig: Layer.Layer<Authenticator, ConfigError> = Layer.effect(
  Authenticator,
  Config.nested(
    Config.mapAttempt(Config.string(), (text) => make(parseJson(text))),
    "HARNESS_API_KEYS"
  )
)
