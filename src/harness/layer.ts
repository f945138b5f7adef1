import * as Config from "effect/Config"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { defining, demand } from "../contract/checks.js"
import { type Configurable, configOf } from "../contract/configurable.js"
import { Lines } from "../quotas/Lines.js"
import { checkedModelCosts } from "../quotas/modelCosts.js"
import { RunStore } from "../store/RunStore.js"
import { type Redactor, redactText } from "../trust/redaction.js"
import type { Environment } from "./Environment.js"
import { Chain } from "./journal/chain.js"
import { VerifiedRuns } from "./journal/VerifiedRuns.js"
import { recover, resume, start } from "./operations/activate.js"
import { answer, cancel, decide, send, settle } from "./operations/answers.js"
import { awaitDecisions, events, streamOf } from "./operations/follow.js"
import { migrate } from "./operations/migrate.js"
import { inbox, inspect, list } from "./operations/queries.js"
import { audit, remove, verify } from "./operations/records.js"
import { retry } from "./operations/retry.js"
import { upkeepOf } from "./operations/upkeep.js"
import { usage } from "./operations/usage.js"
import { makePriceList } from "./prices.js"
import { Harness, type Service } from "./Service.js"
import { type JournalKey, type Options, resolveLimits } from "./settings.js"

export const serviceOf = (env: Environment): Service => ({
  run: (agent, request) => start(env, agent, request),
  stream: (agent, request) => streamOf((listener) => start(env, agent, request, listener)),
  resume: (agent, request) => resume(env, agent, request),
  resumeStream: (agent, request) => streamOf((listener) => resume(env, agent, request, listener)),
  recover: (agent, request) => recover(env, agent, request),
  retry: (agent, request) => retry(env, agent, request),
  retryStream: (agent, request) => streamOf((listener) => retry(env, agent, request, listener)),
  decide: (request) => decide(env, request),
  settle: (request) => settle(env, request),
  answer: (request) => answer(env, request),
  send: (request) => send(env, request),
  cancel: (request) => cancel(env, request),
  awaitDecisions: (request) => awaitDecisions(env, request),
  events: (request) => events(env, request),
  inspect: (key) => inspect(env, key),
  list: (request) => list(env, request),
  inbox: (request) => inbox(env, request),
  usage: (request) => usage(env, request),
  audit: (key) => audit(env, key),
  verify: (request) => verify(env, request),
  remove: (request) => remove(env, request),
  dispatching: {
    limits: env.limits,
    redact: (text) => redactText(env.redact, text),
    run: (agent, request, listener) => start(env, agent, request, listener),
    retry: (agent, request, listener) => retry(env, agent, request, listener),
    resume: (agent, request, listener) => resume(env, agent, request, listener),
    recover: (agent, request, listener) => recover(env, agent, request, listener),
    migrate: (agent, request) => migrate(env, agent, request)
  },
  upkeep: upkeepOf(env)
})

export const redactorsOf = ({ redact = [] }: Pick<Options, "redact">): ReadonlyArray<Redactor> => {
  const isList = Array.isArray(redact) && redact.every((redactor) => typeof redactor === "function")
  demand(isList, "redact must be a list of functions, such as [Redact.cardNumbers]")
  return redact
}

/** Throws `InvalidDefinition` on a limit, key or price that is not usable. */
export const layerWith = (options: Options): Layer.Layer<Harness, never, RunStore> => {
  const settings = defining("Harness", () => ({
    limits: resolveLimits(options.limits),
    chain: new Chain(options),
    prices: makePriceList(options.prices),
    quotas: checkedModelCosts(options.quotas),
    redact: redactorsOf(options),
    captureContent: options.captureContent
  }))
  return Layer.effect(
    Harness,
    Effect.map(RunStore, (store) =>
      serviceOf({ ...settings, store, verified: new VerifiedRuns(), quotaLines: new Lines() })
    )
  )
}

export const layer: Layer.Layer<Harness, never, RunStore> = layerWith({})

const parseKeys = (text: Redacted.Redacted<string>): Array<JournalKey | "unkeyed"> => {
  const keys = Redacted.value(text)
    .split(",")
    .map((pair) => {
      const [id = "", ...secret] = pair.trim().split(":")
      if (secret.length === 0 && id === "unkeyed") return id
      if (secret.length === 0) throw new Error("Expected id:secret or unkeyed, or several of those parted by commas")
      return { id, secret: Redacted.make(secret.join(":")) }
    })
  // Checked here as well, so that a bad key is a ConfigError that names the setting.
  new Chain({ keys })
  return keys
}

/** As `layerWith`, where any setting may be a `Config`. `HARNESS_JOURNAL_KEYS` (`id:secret,id:secret`) gives the keys. */
export const layerConfig = (options: Configurable<Options> = {}): Layer.Layer<Harness, ConfigError, RunStore> => {
  const keys = Config.redacted().pipe(
    Config.mapAttempt(parseKeys),
    Config.nested("HARNESS_JOURNAL_KEYS"),
    Config.withDefault(undefined)
  )
  return Layer.unwrapEffect(
    Effect.map(Config.all([configOf(options), keys]), ([given, keys]) =>
      layerWith({ ...given, keys: keys ?? given.keys })
    )
  )
}
