import * as Clock from "effect/Clock"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import { Webhook as Signer } from "standardwebhooks"
import { defining, demand } from "../contract/checks.js"
import { type Configurable, configOf } from "../contract/configurable.js"
import { describeError } from "../contract/describe.js"
import type { StoreError } from "../contract/StoreError.js"
import type { Harness } from "../harness/Service.js"
import type { RunStore } from "../store/RunStore.js"
import * as Subscription from "../subscriptions/index.js"

type Secret = Redacted.Redacted<string> | string

export interface Options extends Subscription.Settings {
  /** It may hold a secret, so no log or dead letter repeats it. */
  readonly url: Secret | URL
  /** `whsec_` and then base64. While one replaces another, give both, and each delivery has both signatures. */
  readonly secret: Secret | ReadonlyArray<Secret>
}

const revealed = (secret: Secret | URL): string => String(Redacted.isRedacted(secret) ? Redacted.value(secret) : secret)

const urlOf = (given: Options["url"]): URL => {
  const url = URL.canParse(revealed(given)) ? new URL(revealed(given)) : undefined
  demand(url?.protocol === "https:" || url?.protocol === "http:", "url must start with https:// or http://")
  demand(url.username + url.password === "", "url cannot hold a user or a password. The signature says who sends")
  return url
}

const signersOf = (given: Options["secret"]): Array<Signer> => {
  const secrets = [given ?? []].flat()
  demand(secrets.length > 0, "it needs a secret")
  try {
    return secrets.map((secret) => new Signer(revealed(secret)))
  } catch {
    throw new Error("a secret is whsec_ and then base64, such as that of 32 random bytes")
  }
}

/** `fetch` says only "fetch failed", and keeps the reason in the cause. */
const whyUnreachable = (error: unknown): string => {
  const cause = Predicate.hasProperty(error, "cause") ? error.cause : error
  return `The receiver could not be reached: ${describeError(Predicate.hasProperty(cause, "code") ? cause.code : cause)}`
}

const post = Effect.fnUntraced(function* (
  url: URL,
  signers: ReadonlyArray<Signer>,
  { id, tenantId, event }: Subscription.Delivery
): Effect.fn.Return<void, string> {
  const now = yield* Clock.currentTimeMillis
  const body = JSON.stringify({ type: event.kind, timestamp: event.occurredAt, data: { tenantId, event } })
  const headers = {
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now / 1000)),
    "webhook-signature": signers.map((signer) => signer.sign(id, new Date(now), body)).join(" ")
  }
  const { ok, status } = yield* Effect.tryPromise({
    try: async (signal) => {
      const response = await fetch(url, { method: "POST", headers, body, redirect: "manual", signal })
      await response.body?.cancel()
      return response
    },
    catch: whyUnreachable
  })
  if (ok) return
  yield* Effect.fail(`The receiver answered ${status}${status < 400 ? ", and a redirect is not followed" : ""}`)
})

/** A subscription that posts each event, signed as Standard Webhooks says. Throws `InvalidDefinition` on a bad setting. */
export const layer = ({ url, secret, ...settings }: Options): Layer.Layer<never, StoreError, Harness | RunStore> => {
  const [target, signers] = defining(`Webhook ${settings.name}`, () => [urlOf(url), signersOf(secret)] as const)
  return Subscription.layer({ ...settings, handle: (delivery) => post(target, signers, delivery) })
}

/** As `layer`, where any setting may be a `Config`. */
export const layerConfig = (
  options: Configurable<Options>
): Layer.Layer<never, StoreError | ConfigError, Harness | RunStore> =>
  Layer.unwrapEffect(Effect.map(configOf(options), layer))
