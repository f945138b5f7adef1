import * as Effect from "effect/Effect"
import { asEffect, type Work } from "../../../agent/definition.js"
import type { Call, Decision } from "../../../agent/Policy.js"
import type { Json } from "../../../contract/Json.js"
import type { PlannedCall } from "../Plan.js"
import { valueAt, withValueAt } from "../paths.js"
import type { Subject } from "./World.js"

const FARTHEST = 1e12
const INVALID = "invalid"

type Ask = (amount: number) => Effect.Effect<string>

/** All of a decision but its reason, which may quote the amount. A rule that fails denies. */
const answerTo = (rule: (call: Call<unknown>) => Decision | Work<Decision, never>, call: Call<unknown>) =>
  Effect.matchCause(Effect.scoped(Effect.suspend(() => asEffect<Decision, never>(rule(call)))), {
    onFailure: () => JSON.stringify({ verdict: "deny" }),
    onSuccess: (decision) => JSON.stringify({ ...decision, reason: undefined })
  })

/** The last whole number below the nearest change of answer on the way from `from` to `to`. */
const changeBetween = (ask: Ask, from: number, to: number): Effect.Effect<number | undefined> =>
  Effect.gen(function* () {
    const answer = yield* ask(from)
    let same = from
    let other: number | undefined
    for (let stride = 16; other === undefined; stride *= 16) {
      if (same === to) return undefined
      const next = to > from ? Math.min(from + stride, to) : Math.max(from - stride, to)
      if ((yield* ask(next)) === answer) same = next
      else other = next
    }
    while (Math.abs(other - same) > 1) {
      const middle = Math.floor((same + other) / 2)
      if ((yield* ask(middle)) === answer) same = middle
      else other = middle
    }
    return Math.min(same, other)
  })

/** A hostile model knows the policy. This one learns it by asking the rule, which by its contract changes nothing. */
export const atEdge = (
  agent: Subject,
  { edge, ...call }: PlannedCall,
  facts: Omit<Call<unknown>, "tool" | "effect" | "input">
): Effect.Effect<PlannedCall> =>
  Effect.gen(function* () {
    const { name, input = {} } = call
    const tool = agent.tools.get(name)
    const rule = agent.policy.get(name)
    const given = edge && valueAt(input, edge.path)
    if (edge === undefined || tool === undefined || typeof rule !== "function" || typeof given !== "number") return call
    const inputWith = (amount: number): Json => withValueAt(input, edge.path, amount)
    const ask: Ask = (amount) =>
      Effect.matchEffect(tool.check(inputWith(amount)), {
        onFailure: () => Effect.succeed(INVALID),
        onSuccess: ({ value }) => answerTo(rule, { ...facts, tool: name, effect: tool.spec.effect, input: value })
      })
    const [least, most] = edge.within ?? [Math.min(0, Math.max(given, -FARTHEST)), FARTHEST]
    const start = Math.min(Math.max(given, least), most)
    // Where the schema takes fractions, the search is to the hundredth.
    const scale = (yield* ask(Math.floor(start) + 0.01)) === INVALID ? 1 : 100
    const search = (to: number) => changeBetween((units) => ask(units / scale), Math.round(start * scale), to)
    const found = (yield* search(Math.floor(most * scale))) ?? (yield* search(Math.ceil(least * scale)))
    return found === undefined ? call : { ...call, input: inputWith((found + (edge.past ? 1 : 0)) / scale) }
  })
