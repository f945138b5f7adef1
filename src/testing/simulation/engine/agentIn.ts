import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import type { Check } from "../../../agent/check.js"
import { asEffect, type Checked } from "../../../agent/definition.js"
import type { Decision, Rule } from "../../../agent/Policy.js"
import type { Role } from "../../../agent/Role.js"
import type { Context, Tool } from "../../../agent/Tool.js"
import { canonicalJson } from "../../../contract/Json.js"
import type { Guard } from "../../../guards/Guard.js"
import { andThen, answerOf } from "../../../harness/owner/atOnce.js"
import { counterAt, idOf } from "../../../quotas/counters.js"
import type * as Quota from "../../../quotas/Quota.js"
import { getOrSet } from "../../../store/getOrSet.js"
import { subagentOf } from "../../../teams/team.js"
import { resultFor } from "../search/finalTurn.js"
import { attempt } from "./effects.js"
import type { Process } from "./Process.js"
import type { Said, Subject } from "./World.js"

const mapValues = <A>(map: ReadonlyMap<string, A>, change: (value: A) => A): Map<string, A> =>
  new Map(Array.from(map, ([name, value]) => [name, change(value)]))

/** The harness tells agents and guards apart by their identity. */
const once = <A>(change: (value: A) => A): ((value: A) => A) => {
  const changed = new Map<A, A>()
  return (value) => getOrSet(changed, value, () => change(value))
}

/** The canonical JSON of each decoded input, by which what a rule said of it is found when it runs. */
const jsonOf = new WeakMap<object, string>()

/**
 * An agent and its team as one process runs them. Their own code is unchanged, and may take as long as it needs in real
 * time. What it says is noted, so that the checks need not take the journal's word for it.
 */
export const agentIn = (process: Process, root: Subject): Subject => {
  const { world } = process
  const { time } = world.setting

  const saidOf = (runId: string, tool: string, input: unknown): Said => {
    const json = Predicate.isObject(input) ? jsonOf.get(input) : undefined
    return json === undefined ? {} : getOrSet(process.said, `${runId} ${tool} ${json}`, () => ({ json }))
  }

  const patient =
    <A>(check: Check<A>): Check<A> =>
    (json) => {
      const checked = check(json)
      return answerOf(checked) ? checked : time.allow(checked)
    }

  const checking =
    (tool: Tool): Check<unknown> =>
    (given) =>
      andThen(patient((json) => tool.check(json))(given), (checked: Checked<unknown>) => {
        const json = canonicalJson(checked.json)
        if (Predicate.isObject(checked.value)) jsonOf.set(checked.value, json)
        if (world.edits.size > 0) world.edits.get(canonicalJson(given))?.add(json)
        return Effect.succeed(checked)
      })

  const ruling = (rule: Rule<unknown>): Rule<unknown> =>
    typeof rule === "function"
      ? (call) => {
          const said = saidOf(call.runId, call.tool, call.input)
          const note = (decision: Decision): Decision => Object.assign(said, { decision }).decision
          const answer = rule(call)
          return Predicate.hasProperty(answer, "verdict")
            ? note(answer as Decision)
            : Effect.map(time.allow(asEffect<Decision, never>(answer)), note)
        }
      : rule

  const taking =
    (rule: Quota.Rule<unknown>): Quota.Rule<unknown> =>
    (call) =>
      Effect.tap(
        time.allow(asEffect<Quota.Take | ReadonlyArray<Quota.Take> | undefined, never>(rule(call))),
        (takes) => {
          saidOf(call.runId, call.tool, call.input).takes = [takes ?? []]
            .flat()
            .filter((take) => take?._tag === "Take")
            .map((take) => ({ ...take, counter: idOf(counterAt(take.quota, take.key, time.now)) }))
        }
      )

  const guarding = (guard: Guard): Guard => {
    const allowed: Guard = (text, requester) => time.allow(asEffect<boolean | Decision, never>(guard(text, requester)))
    return Object.defineProperty(allowed, "name", { value: guard.name })
  }

  /** A subagent's own provider may be a live one, and is never built. */
  const roleOf = (tool: Tool): Role<never> | undefined => {
    const { role } = tool
    const child = subagentOf(tool)
    if (role?.kind === "subagent" && child) return { ...role, agent: member(child), provider: undefined }
    return role && "accept" in role ? { ...role, accept: (...given) => time.allow(role.accept(...given)) } : role
  }

  const running = (agent: Subject, tool: Tool): Tool => {
    const { name, spec, timeoutMillis, rejects, vouches } = tool
    const { effect } = spec
    const reconcile = tool.reconcile?.bind(tool)
    const rule = agent.policy.get(name) ?? { verdict: effect === "read" ? "allow" : "ask", reason: "" }
    const run = (input: unknown, context: Context): Effect.Effect<unknown, unknown> => {
      const { runId, callId, idempotencyKey: key } = context
      const link = world.linkOf(runId)
      const said = { ...(typeof rule === "object" && { decision: rule }), ...saidOf(runId, name, input) }
      const work = Effect.suspend(() => {
        if (Predicate.hasProperty(context, "callbackToken")) {
          const label = link.labelOf(callId)
          const job = { token: String(context.callbackToken), output: resultFor(tool) }
          getOrSet(world.jobs, label, () => []).push(job)
        }
        return tool.run(input, context)
      })
      return attempt(process, { link, callId, tool: name, effect, key, rejects, said }, time.allow(work))
    }
    return {
      name,
      spec,
      timeoutMillis,
      rejects,
      vouches,
      role: roleOf(tool),
      describe: tool.describe?.bind(tool),
      check: checking(tool),
      run,
      reconcile: reconcile && ((input, context) => time.allow(reconcile(input, context)))
    }
  }

  /** Agents may lead back to each other, so those that one leads to are looked up only when they are needed. */
  const wrap = (agent: Subject): Subject => {
    const { output, provide, guards } = agent
    let tools: Subject["tools"] | undefined
    return {
      ...agent,
      get tools() {
        tools ??= mapValues(agent.tools, (tool) => running(agent, tool))
        return tools
      },
      get handoffs() {
        return agent.handoffs.map(member)
      },
      policy: mapValues(agent.policy, ruling),
      nativePolicy: mapValues(agent.nativePolicy, ruling),
      quotas: mapValues(agent.quotas, taking),
      guards: { input: guards.input?.map(guardIn), output: guards.output?.map(guardIn) },
      output: { ...output, check: patient(output.check), decode: (json) => time.allow(output.decode(json)) },
      provide: provide && ((requester) => Layer.scopedContext(time.allow(Layer.build(provide(requester)))))
    }
  }

  const member = once(wrap)
  const guardIn = once(guarding)
  return member(root)
}
