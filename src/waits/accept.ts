import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import type { Agent } from "../agent/Agent.js"
import { requesterOf } from "../agent/services.js"
import type { Json } from "../contract/Json.js"
import { describeStop } from "../guards/fold.js"
import { runGuards } from "../guards/run.js"
import type { Journal } from "../harness/journal/Journal.js"
import { resultOf } from "../harness/owner/tools.js"
import { type Call, inputOf } from "../lifecycle/State.js"
import type { Acceptance } from "../plan/types.js"
import { vouching } from "../trust/vouching.js"

/** Checks the answer to a question or a callback, as the tool's result. */
export const accept = Effect.fnUntraced(function* <R>(
  agent: Agent<unknown, R>,
  { env: { limits }, state }: Journal,
  call: Call,
  output: Json
): Effect.fn.Return<Acceptance, never, R> {
  const tool = agent.tools.get(call.tool)
  const role = tool?.role
  const checked =
    role && "accept" in role ? yield* Effect.either(role.accept(output, inputOf(call))) : Either.right(output)
  if (Either.isLeft(checked)) return { result: Either.left(checked.left) }
  const result = Either.right(
    resultOf(Exit.succeed(tool ? yield* vouching(tool, checked.right) : checked.right), limits)
  )
  const { input: guards = [] } = agent.guards
  if (call.wait?.kind !== "question" || guards.length === 0) return { result }
  const said = yield* runGuards(guards, [String(checked.right)], requesterOf(state.started.request), limits.ruleTimeout)
  const guarded = { subject: "answer", ...said } as const
  return { result: said.verdict === "pass" ? result : Either.left(describeStop(guarded)), guarded }
})
