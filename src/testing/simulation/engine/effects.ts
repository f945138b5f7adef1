import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import type { Check } from "../../../agent/check.js"
import { asEffect } from "../../../agent/definition.js"
import type { Decision, Rule } from "../../../agent/Policy.js"
import type { Tool } from "../../../agent/Tool.js"
import type { EffectClass } from "../../../contract/Tool.js"
import { answerOf, resultOf } from "../../../harness/owner/tools.js"
import type { Boundary } from "../Plan.js"
import { checkStart } from "./invariants.js"
import type { Process } from "./Process.js"
import type { Subject, Truth } from "./World.js"

export interface Attempt {
  readonly callId: string
  readonly tool: string
  readonly effect: EffectClass
  readonly key: string | undefined
  readonly rejects?: ReadonlyArray<string> | undefined
}

/** Runs one attempt at a call between its two boundaries, and notes what really came of it. */
export const attempt = <A>(
  process: Process,
  call: Attempt,
  work: Effect.Effect<A, unknown>
): Effect.Effect<A, unknown> =>
  // A request that has left the process cannot be called back.
  Effect.uninterruptibleMask((restore) =>
    Effect.gen(function* () {
      const { world, link, committed } = process
      const { callId, tool, effect, key } = call
      const number = link.numberOf(callId)
      const cross = (boundary: Boundary, when: string) =>
        Effect.orElse(process.cross(boundary, [{ call: number, step: link.steps }], when), () => Effect.interrupt)
      yield* cross("before_effect", `before ${tool} runs`)
      const truth: Truth = world.calls.get(number) ?? { tool, key, approved: true, starts: 0, returned: 0, rejected: 0 }
      world.calls.set(number, truth)
      link.started.add(number)
      truth.starts++
      checkStart(world, link, { ...call, number }, truth, committed)
      if (effect !== "read") {
        world.timeline.note("EFFECT", `${tool} runs${truth.starts > 1 ? " again, with the same key" : ""}`, number)
      }
      const exit = yield* Effect.exit(restore(work))
      if (Exit.isSuccess(exit)) truth.returned++
      else if (resultOf(exit, world.setting.env.limits, call.rejects).status === "failed") truth.rejected++
      if (!Exit.isInterrupted(exit)) yield* restore(cross("after_effect", `after ${tool} has run`))
      return yield* exit
    })
  )

const mapValues = <A>(map: ReadonlyMap<string, A>, change: (value: A) => A): Map<string, A> =>
  new Map(Array.from(map, ([name, value]) => [name, change(value)]))

/** The agent as one process runs it. Its own code is unchanged, and may take as long as it needs in real time. */
export const agentIn = (process: Process, agent: Subject): Subject => {
  const { time } = process.world.setting
  const { output, provide } = agent
  const checking =
    <A>(check: Check<A>): Check<A> =>
    (json) => {
      const checked = check(json)
      return answerOf(checked) ? checked : time.allow(checked)
    }
  const ruling = (rule: Rule<unknown>): Rule<unknown> =>
    typeof rule === "function"
      ? (call) => {
          const answer = rule(call)
          return Predicate.hasProperty(answer, "verdict") ? answer : time.allow(asEffect<Decision, never>(answer))
        }
      : rule
  const running = (tool: Tool): Tool => {
    const { name, spec, timeoutMillis, rejects } = tool
    const reconcile = tool.reconcile?.bind(tool)
    return {
      name,
      spec,
      timeoutMillis,
      rejects,
      check: checking((json) => tool.check(json)),
      run: (input, context) =>
        attempt(
          process,
          { callId: context.callId, tool: name, effect: spec.effect, key: context.idempotencyKey, rejects },
          time.allow(Effect.suspend(() => tool.run(input, context)))
        ),
      reconcile: reconcile && ((input, context) => time.allow(reconcile(input, context)))
    }
  }
  return {
    ...agent,
    tools: mapValues(agent.tools, running),
    policy: mapValues(agent.policy, ruling),
    nativePolicy: mapValues(agent.nativePolicy, ruling),
    output: { ...output, check: checking(output.check), decode: (json) => time.allow(output.decode(json)) },
    provide: provide && ((requester) => Layer.scopedContext(time.allow(Layer.build(provide(requester)))))
  }
}
