import * as Effect from "effect/Effect"
import type { Agent } from "../../agent/Agent.js"
import { resultJson } from "../../agent/resultJson.js"
import type { Tool } from "../../agent/Tool.js"
import { clip } from "../../contract/describe.js"
import { logFailure } from "../../contract/logFailure.js"
import type { EffectClass } from "../../contract/Tool.js"
import { digest } from "../../lifecycle/digest.js"
import type { Call } from "../../lifecycle/State.js"
import type { Ruling } from "../../plan/types.js"
import { withWishes } from "../../quotas/levels.js"
import { hashOf, newToken } from "../../waits/token.js"
import type { Journal } from "../journal/Journal.js"
import { andThen } from "./atOnce.js"
import { examine, factsAbout, inputFor } from "./tools.js"

const MAX_SUMMARY_LENGTH = 500

/** A summary is only for show, so a `describe` that fails stops nothing. */
const described = <R>(tool: Tool<string, unknown, R>, input: unknown, ruling: Ruling): Effect.Effect<Ruling> =>
  Effect.catchAllCause(
    Effect.sync(() => ({
      ...ruling,
      summary: tool.describe && clip(tool.describe(input), MAX_SUMMARY_LENGTH),
      valueDigest: digest(resultJson(ruling.value))
    })),
    (cause) => Effect.as(logFailure(`The describe of ${tool.name} failed`, cause), ruling)
  )

/** All that the planner needs to know of a call: what its rule says, its summary, its quotas and its token. */
export const assess = <R>(
  agent: Agent<unknown, R>,
  journal: Journal,
  call: Call,
  effect: EffectClass
): Effect.Effect<Ruling, string, R> => {
  let assessed = examine(agent, journal, call, effect)
  const tool = call.native ? undefined : agent.tools.get(call.tool)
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
