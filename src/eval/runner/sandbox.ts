import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Agent } from "../../agent/Agent.js"
import { asEffect, type Checked } from "../../agent/definition.js"
import * as Policy from "../../agent/Policy.js"
import type { Role } from "../../agent/Role.js"
import * as Tool from "../../agent/Tool.js"
import { describeError } from "../../contract/describe.js"
import { isJsonObject, type Json, type JsonObject } from "../../contract/Json.js"
import type { ToolSpec } from "../../contract/Tool.js"
import { subagentOf } from "../../teams/team.js"
import type { ScriptedResult } from "../EvalCase.js"
import { matches } from "../match.js"

/** A tool's output, or a function that gives it. It takes and gives JSON, and may reject as the tool may. */
export type StandIn<R = never> =
  Json | ((input: JsonObject, context: Tool.Context) => Json | PromiseLike<Json> | Effect.Effect<Json, unknown, R>)

export interface Substitutes<R> {
  readonly results?: ReadonlyArray<ScriptedResult> | undefined
  readonly standIns?: Readonly<Record<string, StandIn<R>>> | undefined
  /** Whether the tool itself may run, where nothing stands in for it. */
  readonly mayRun: (tool: Pick<ToolSpec, "name" | "effect">) => boolean
  /** Whether a subagent that nothing stands in for runs, in a sandbox of its own. It does when absent. */
  readonly delegates?: boolean | undefined
  /** Told when a call could not be answered as the set-up meant. */
  readonly onFault?: ((message: string) => void) | undefined
}

/** Rules take the decoded input, stand-ins its normal JSON, and a recording holds it as the model gave it. */
interface Input extends Checked<unknown> {
  readonly given: Json
}

// A provider is handed the very spec objects, so playback can tell that no real tool is behind one.
const inert = new WeakSet<ToolSpec>()

export const isInert = (spec: ToolSpec): boolean => inert.has(spec)

const notRun = (tool: string): string =>
  `${tool} was not run, since nothing stands in for it. Give it toolResults or a stand-in, or allow it with runWrites`

const played = ({ output, attachments, error, uncertain }: ScriptedResult): Effect.Effect<unknown, unknown> => {
  if (error !== undefined) return Effect.fail(new Tool.Rejected(error))
  if (uncertain !== undefined) return Effect.fail(uncertain)
  return Effect.succeed(attachments ? Tool.withAttachments(output, attachments) : output)
}

const called = <R>(standIn: StandIn<R>, input: JsonObject, context: Tool.Context): Effect.Effect<unknown, unknown, R> =>
  Effect.suspend(() => {
    const result = typeof standIn === "function" ? standIn(input, context) : standIn
    return Effect.isEffect(result) ? result : Effect.tryPromise({ try: async () => result, catch: (error) => error })
  }).pipe(Effect.catchAllDefect(Effect.fail))

/** The same agent to the model and to policy, with scripted results and stand-ins behind its tools. */
export const sandboxed = <Output, R, R2>(
  agent: Agent<Output, R>,
  substitutes: Substitutes<R2>
): Agent<Output, R | R2> => {
  const { results = [], mayRun, delegates = true, onFault } = substitutes
  const standIns = new Map(Object.entries(substitutes.standIns ?? {}))
  const used = new Set<number>()

  /** Matching results are given in order, and the last one again after that. */
  const nextResult = (tool: string, ...forms: ReadonlyArray<Json>): ScriptedResult | undefined => {
    const fitting = results.flatMap((result, index) =>
      forms.some((input) => matches(result, { tool, input })) ? [index] : []
    )
    const index = fitting.find((each) => !used.has(each)) ?? fitting.at(-1) ?? -1
    used.add(index)
    return results[index]
  }

  /** A call with a script or a stand-in is answered at once, and so neither waits nor delegates. */
  const roleOf = (tool: Tool.Tool<string, unknown, R>): Role<R | R2> | undefined => {
    const { name, role, spec } = tool
    if (role?.kind === "handoff") return role
    if (standIns.has(name) || results.some((result) => result.tool === name)) return undefined
    const subagent = subagentOf(tool)
    if (role?.kind === "subagent" && subagent) return delegates ? { ...role, agent: copyOf(subagent) } : undefined
    return mayRun(spec) ? role : undefined
  }

  const substitute = (tool: Tool.Tool<string, unknown, R>): Tool.Tool<string, Input, R | R2> => {
    const { name } = tool
    const standIn = standIns.get(name)
    const role = roleOf(tool)
    const isReal = standIn === undefined && mayRun(tool.spec) && role === tool.role
    const spec = { ...tool.spec }
    if (!isReal) inert.add(spec)
    const reconcile = isReal && !results.some((result) => result.tool === name) ? tool.reconcile?.bind(tool) : undefined
    return {
      name,
      spec,
      timeoutMillis: tool.timeoutMillis,
      rejects: tool.rejects,
      role,
      vouches: tool.vouches,
      describe: tool.describe && (({ value }) => tool.describe?.(value) ?? ""),
      check: (given) => Effect.map(tool.check(given), ({ value, json }) => ({ value: { value, json, given }, json })),
      reconcile: reconcile && (({ value }, context) => reconcile(value, context)),
      run: ({ value, json, given }, context) => {
        const result = nextResult(name, json, given)
        if (result) return played(result)
        if (isReal) return tool.run(value, context)
        if (standIn === undefined) {
          onFault?.(notRun(name))
          return Effect.fail(new Tool.Rejected("it is not available"))
        }
        return called(standIn, isJsonObject(json) ? structuredClone(json) : {}, context).pipe(
          Effect.tapError((error) =>
            Effect.sync(() => {
              if (!["ToolRejected", ...(tool.rejects ?? [])].some((tag) => Predicate.isTagged(error, tag)))
                onFault?.(`The stand-in for ${name} failed: ${describeError(error)}`)
            })
          ),
          // The tool's own timeout comes long before the trial's.
          Effect.onInterrupt(() => Effect.sync(() => onFault?.(`The stand-in for ${name} did not finish`)))
        )
      }
    }
  }

  const onDecoded = (rule: Policy.Rule<unknown, R>): Policy.Rule<unknown, R> =>
    typeof rule === "function" ? (call) => rule({ ...call, input: (call.input as Input).value }) : rule

  // Nothing can stand in for a tool that the provider runs, so it is stopped where policy would let it through.
  const guarded =
    (rule: Policy.Rule<unknown, R>): Policy.Rule<unknown, R> =>
    (call) => {
      const answer = typeof rule === "function" ? rule(call) : rule
      if (call.effect === "read" || mayRun({ name: call.tool, effect: call.effect })) return answer
      return Effect.map(asEffect<Policy.Decision, R>(answer), (decision) => {
        if (decision.verdict !== "allow") return decision
        onFault?.(nativeNotRun(call.tool))
        return Policy.deny("it is not available")
      })
    }

  // Agents may hand back to each other, so each is copied once, and its team only when that is asked for.
  const copies = new Map<Agent<unknown, R>, Agent<unknown, R | R2>>()
  const copyOf = (member: Agent<unknown, R>): Agent<unknown, R | R2> => {
    let tools: Agent<unknown, R | R2>["tools"] | undefined
    const copy = copies.get(member) ?? {
      ...member,
      get tools() {
        tools ??= new Map(Array.from(member.tools, ([name, tool]) => [name, substitute(tool)]))
        return tools
      },
      get handoffs() {
        return member.handoffs.map(copyOf)
      },
      policy: new Map(Array.from(member.policy, ([name, rule]) => [name, onDecoded(rule)])),
      quotas: new Map(
        Array.from(member.quotas, ([name, rule]) => [
          name,
          (call) => rule({ ...call, input: (call.input as Input).value })
        ])
      ),
      nativePolicy: new Map(Array.from(member.nativePolicy, ([name, rule]) => [name, guarded(rule)]))
    }
    copies.set(member, copy)
    return copy
  }

  return copyOf(agent) as Agent<Output, R | R2>
}

export const nativeNotRun = (tool: string): string =>
  `${tool} was not run, since the provider would make the change itself. Allow it with runWrites`
