import { inspect, isDeepStrictEqual } from "node:util"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Agent } from "../../agent/Agent.js"
import type { Checked } from "../../agent/definition.js"
import { judge } from "../../agent/judge.js"
import type * as Policy from "../../agent/Policy.js"
import { resultJson } from "../../agent/resultJson.js"
import { requesterOf } from "../../agent/services.js"
import type { Tool } from "../../agent/Tool.js"
import { clip } from "../../contract/describe.js"
import { isJson, type Json } from "../../contract/Json.js"
import { logFailure } from "../../contract/logFailure.js"
import type { EffectClass } from "../../contract/Tool.js"
import { digest } from "../../lifecycle/digest.js"
import { type Call, inputOf } from "../../lifecycle/State.js"
import type { Ruling } from "../../plan/types.js"
import { withWishes } from "../../quotas/levels.js"
import type { AskOrigins } from "../../trust/contract.js"
import { hashOf, newToken } from "../../waits/token.js"
import type { Journal } from "../journal/Journal.js"
import { andThen } from "./atOnce.js"
import { withOrigins } from "./provenance.js"
import { toolFor } from "./tools.js"

const MAX_SUMMARY_LENGTH = 500

const checkInput = <R>(agent: Agent<unknown, R>, call: Call, json: Json): Effect.Effect<Checked<unknown>, string> => {
  if (call.native) return Effect.succeed({ value: structuredClone(json), json })
  const tool = agent.tools.get(call.tool)
  if (tool === undefined) return Effect.fail(`there is no tool named ${call.tool}`)
  return andThen(
    tool.check(json),
    (checked) => (isJson(checked.json) ? Effect.succeed(checked) : Effect.fail("the input has no JSON form")),
    (fault) => Effect.fail(`the input is not valid: ${fault}`)
  )
}

/**
 * The input for a rule, a quota or `describe`: its own, so that it cannot change what runs. Where the schema gives
 * another value each time, it gets the one that runs.
 */
const inputFor = <R>(
  agent: Agent<unknown, R>,
  call: Call,
  { json, value }: Checked<unknown>
): Effect.Effect<unknown, string> =>
  andThen(checkInput(agent, call, json), (again) =>
    Effect.succeed(isDeepStrictEqual(again.value, value) ? again.value : value)
  )

/** A rule gets copies, so that it cannot change what runs or what has been spent. */
const factsAbout = (
  { state }: Journal,
  call: Call,
  effect: EffectClass
): Omit<Policy.Call<unknown>, "input" | "origins"> => {
  const usage = { ...state.usage, unanswered: { ...state.usage.unanswered } }
  return { tool: call.tool, effect, usage, ...requesterOf(state.started.request) }
}

/** The input for the tool, and what policy says of it; or what is wrong with the input. */
const examine = <R>(
  agent: Agent<unknown, R>,
  journal: Journal,
  call: Call,
  effect: EffectClass
): Effect.Effect<Ruling, string, R> => {
  const rule = (call.native ? agent.nativePolicy : agent.policy).get(call.tool)
  const verdictOn = (input: unknown, origins: AskOrigins) =>
    judge(rule, { input, origins, ...factsAbout(journal, call, effect) }, journal.env.limits.ruleTimeout, call.callId)
  return andThen(checkInput(agent, call, inputOf(call)), (checked) =>
    andThen(
      typeof rule === "function"
        ? withOrigins(journal, { tool: call.tool, input: checked.json, tools: agent.tools }, (origins) =>
            andThen(inputFor(agent, call, checked), (value) => verdictOn(value, origins))
          )
        : verdictOn(checked.value, () => []),
      (verdict) => Effect.succeed({ verdict, ...checked })
    )
  )
}

/** A class instance may have a cycle, and so no JSON form. */
const digestOf = (value: unknown): string =>
  digest(
    Either.getOrElse(
      Either.try(() => resultJson(value)),
      () => inspect(value, { depth: null })
    )
  )

/** A summary is only for show, so a `describe` that fails stops nothing. */
const described = <R>(tool: Tool<string, unknown, R>, input: unknown, given: Ruling): Effect.Effect<Ruling> => {
  const ruling = { ...given, valueDigest: digestOf(given.value) }
  return Effect.catchAllCause(
    Effect.sync(() => ({ ...ruling, summary: tool.describe && clip(tool.describe(input), MAX_SUMMARY_LENGTH) })),
    (cause) => Effect.as(logFailure(`The describe of ${tool.name} failed`, cause), ruling)
  )
}

/** All that the planner needs to know of a call: what its rule says, its summary, its quotas and its token. */
export const assess = <R>(
  agent: Agent<unknown, R>,
  journal: Journal,
  call: Call,
  effect: EffectClass
): Effect.Effect<Ruling, string, R> => {
  let assessed = examine(agent, journal, call, effect)
  const tool = toolFor(agent, call)
  if (tool === undefined) return assessed
  const add = (step: (input: unknown, ruling: Ruling) => Effect.Effect<Ruling, never, R>): void => {
    assessed = andThen(assessed, (ruling) => andThen(inputFor(agent, call, ruling), (value) => step(value, ruling)))
  }
  if (tool.describe) add((input, ruling) => described(tool, input, ruling))
  const quota = call.attempts === 0 && agent.quotas.get(call.tool)
  if (quota) add((input, ruling) => withWishes(journal, quota, { input, ...factsAbout(journal, call, effect) }, ruling))
  if (tool.role?.kind !== "callback") return assessed
  const secret = newToken(journal.key)
  return andThen(assessed, (ruling) => Effect.succeed({ ...ruling, token: { secret, hash: hashOf(secret) } }))
}
