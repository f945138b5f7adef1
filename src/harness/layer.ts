import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { defining } from "../agent/definition.js"
import { RunStore } from "../store/RunStore.js"
import { recover, resume, start } from "./activate.js"
import { cancel, decide, settle } from "./answers.js"
import type { Core } from "./Core.js"
import { Chain } from "./chain.js"
import { awaitDecisions, events, streamOf } from "./follow.js"
import { makePriceList } from "./prices.js"
import { inbox, inspect, list } from "./queries.js"
import { audit, remove, verify } from "./records.js"
import { Harness, type Service } from "./Service.js"
import { type JournalKey, type Options, resolveLimits } from "./settings.js"
import { VerifiedRuns } from "./VerifiedRuns.js"

export const serviceOf = (core: Core): Service => ({
  run: (agent, request) => start(core, agent, request),
  stream: (agent, request) => streamOf((listener) => start(core, agent, request, listener)),
  resume: (agent, request) => resume(core, agent, request),
  resumeStream: (agent, request) => streamOf((listener) => resume(core, agent, request, listener)),
  recover: (agent, request) => recover(core, agent, request),
  decide: (request) => decide(core, request),
  settle: (request) => settle(core, request),
  cancel: (request) => cancel(core, request),
  awaitDecisions: (request) => awaitDecisions(core, request),
  events: (request) => events(core, request),
  inspect: (key) => inspect(core, key),
  list: (request) => list(core, request),
  inbox: (request) => inbox(core, request),
  audit: (key) => audit(core, key),
  verify: (request) => verify(core, request),
  remove: (request) => remove(core, request)
})

/** Throws `InvalidDefinition` on a limit, key or price that is not usable. */
export const layerWith = (options: Options): Layer.Layer<Harness, never, RunStore> => {
  const settings = defining("Harness", () => ({
    limits: resolveLimits(options.limits),
    chain: new Chain(options),
    tariffOf: makePriceList(options.prices),
    captureContent: options.captureContent
  }))
  return Layer.effect(
    Harness,
    Effect.map(RunStore, (store) => serviceOf({ ...settings, store, verified: new VerifiedRuns() }))
  )
}

export const layer: Layer.Layer<Harness, never, RunStore> = layerWith({})

const parseKeys = (text: Redacted.Redacted<string>): Array<JournalKey> => {
  const keys = Redacted.value(text)
    .split(",")
    .map((pair) => {
      const [id = "", ...secret] = pair.trim().split(":")
      if (secret.length === 0) throw new Error("Expected id:secret, or several of those parted by commas")
      return { id, secret: Redacted.make(secret.join(":")) }
    })
  // Checked here as well, so that a bad key is a ConfigError that names the setting.
  new Chain({ keys })
  return keys
}

/** As `layerWith`, with the keys from `HARNESS_JOURNAL_KEYS` (`id:secret,id:secret`) where that is set. */
export const layerConfig = (options: Options = {}): Layer.Layer<Harness, ConfigError, RunStore> =>
  Config.redacted().pipe(
    Config.mapAttempt(parseKeys),
    Config.nested("HARNESS_JOURNAL_KEYS"),
    Config.withDefault(options.keys),
    Effect.map((keys) => layerWith({ ...options, keys })),
    Layer.unwrapEffect
  )
