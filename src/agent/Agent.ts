import type * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { ContextOptions } from "../compaction/contract.js"
import { Budget } from "../contract/Budget.js"
import { type Capability, nameOf, Requirement } from "../contract/Capability.js"
import { defining, demand } from "../contract/checks.js"
import { Id } from "../contract/Identity.js"
import { isPlainObject, type Json, type JsonObject } from "../contract/Json.js"
import type { AnyCall } from "../contract/RunOutcome.js"
import type { Guard, Guards } from "../guards/Guard.js"
import type * as Quota from "../quotas/Quota.js"
import { transferTool } from "../teams/transfer.js"
import { readDecision } from "./decision.js"
import { demandOnly } from "./definition.js"
import { type OutputContract, structuredOutput, textOutput } from "./output.js"
import { allow, type Rule } from "./Policy.js"
import { type AnySchema, demandSchema } from "./schema/AnySchema.js"
import type * as Tool from "./Tool.js"

/** `R` is what it needs of its caller. `Call` is the name and input of any call that it may wait on. */
export interface Agent<Output = string, R = never, Call extends AnyCall = AnyCall> {
  readonly name: string
  readonly instructions: string
  readonly tools: ReadonlyMap<string, Tool.Tool<string, unknown, R>>
  readonly policy: ReadonlyMap<string, Rule<unknown, R>>
  readonly nativePolicy: ReadonlyMap<string, Rule<unknown, R>>
  readonly quotas: ReadonlyMap<string, Quota.Rule<unknown, R>>
  readonly handoffs: ReadonlyArray<Agent<unknown, R>>
  readonly guards: Guards<Guard<R>>
  readonly context?: ContextOptions | undefined
  readonly output: OutputContract<Output>
  readonly budget: Budget
  readonly requires: ReadonlyArray<Capability>
  readonly provide?: Provide<never, R> | undefined
  /** Only a type. It is never there. */
  readonly "~call"?: Call
}

type Provide<Provided, R> = (requester: Tool.Requester) => Layer.Layer<Provided, unknown, R>

type CallOf<T> =
  T extends Tool.Tool<infer Name, unknown, unknown, unknown, infer InputJson>
    ? { readonly tool: Name; readonly input: InputJson & JsonObject }
    : never

/** A provider's own tools can have any name and input, so an agent that expects those has calls of no known type. */
type Calls<T extends Tool.Any, NativePolicy> = [T] extends [never]
  ? AnyCall
  : string extends T["name"]
    ? AnyCall
    : unknown extends NativePolicy
      ? CallOf<T>
      : AnyCall

type InputOf<T> = T extends Tool.Tool<string, infer Input, unknown> ? Input : never
type ToolNeeds<T> = T extends Tool.Tool<string, unknown, infer R> ? R : never

type StaticRules<T extends Tool.Any> = {
  readonly [Each in T as string extends Each["name"] ? never : Each["name"]]?: Rule<InputOf<Each>, unknown>
}

// `CallableFunction` lets the rules of named tools through, and leaves the others their typed argument.
type DynamicRules = Readonly<Record<string, Rule<JsonObject, unknown> | CallableFunction>>

/** Rules by tool name. Where some names are known only at run time, any name is taken and `make` checks it. */
export type Rules<T extends Tool.Any> = string extends T["name"] ? StaticRules<T> & DynamicRules : StaticRules<T>

type StaticQuotas<T extends Tool.Any> = {
  readonly [Each in T as string extends Each["name"] ? never : Each["name"]]?: Quota.Rule<InputOf<Each>, unknown>
}

type Quotas<T extends Tool.Any> = string extends T["name"]
  ? StaticQuotas<T> & Readonly<Record<string, Quota.Rule<JsonObject, unknown> | CallableFunction>>
  : StaticQuotas<T>

type AnyAgent = Agent<unknown, unknown>
type AgentNeeds<A> = A extends Agent<unknown, infer R> ? R : never
type TransferName<H> = [H] extends [never] ? never : `transfer_to_${string}`

type Named<R> = unknown extends R ? never : R
type AnswerNeeds<A> = A extends Effect.Effect<unknown, unknown, infer R> ? Named<R> : never
type RuleNeeds<Entry> = Entry extends (...given: never) => infer Answer ? AnswerNeeds<Awaited<Answer>> : never

type GuardNeeds<List> = List extends ReadonlyArray<infer Entry> ? RuleNeeds<Entry> : never

export interface Options<
  T extends Tool.Any,
  Policy,
  NativePolicy,
  Output,
  OutputJson,
  Provided = never,
  R = never,
  Q = unknown,
  H = never,
  G = unknown
> {
  readonly instructions: string
  readonly tools?: ReadonlyArray<T> | undefined
  /** The output is a string without it. */
  readonly output?: AnySchema<Output, OutputJson> | undefined
  /** With no rule, a read is allowed and anything else asks. */
  readonly policy?: Policy &
    Rules<T> & { readonly [Name in TransferName<H>]?: Rule<unknown, unknown> } & Record<
      Exclude<keyof Policy, T["name"] | TransferName<H> | number>,
      "no tool has this name"
    >
  /** What each call of a tool takes of limits that hold across runs. */
  readonly quotas?: Q & Quotas<T> & Record<Exclude<keyof Q, T["name"] | number>, "no tool has this name">
  /** The agents that it may hand the conversation to. A function can name one that is defined later. */
  readonly handoffs?: ReadonlyArray<H> | (() => ReadonlyArray<H>) | undefined
  readonly guards?: (G & Guards<Guard<unknown>>) | undefined
  /** Older turns are summarised, to keep each prompt within `maxTokens`. */
  readonly context?: ContextOptions | undefined
  /** Rules for the tools that a provider runs itself, by the provider's names for them. */
  readonly nativePolicy?: NativePolicy & Readonly<Record<string, Rule<Json, unknown>>>
  readonly budget?: Budget | undefined
  readonly requires?: ReadonlyArray<Requirement> | undefined
  /**
   * Services for its tools, rules and `reconcile`, made from the recorded requester whenever the run is taken up. They
   * take the place of the caller's own, which after an approval would be the approver's.
   */
  readonly provide?: Provide<Provided, R> | undefined
}

const optionNames = [
  "instructions",
  "tools",
  "output",
  "policy",
  "nativePolicy",
  "budget",
  "requires",
  "provide",
  "quotas",
  "handoffs",
  "guards",
  "context"
]
const toolFields = [
  "name",
  "spec",
  "schema",
  "timeoutMillis",
  "rejects",
  "check",
  "run",
  "reconcile",
  "role",
  "describe",
  "vouches"
]

const rulesOf = <R>(rules: object = {}): Map<string, Rule<unknown, R>> => {
  // The methods of a class, or the entries of a Map, would be passed over, and the policy would fail open.
  demand(isPlainObject(rules), "a policy must be a plain object of rules by tool name")
  const entries = Object.entries(rules as Record<string, Rule<unknown, R>>).filter(([, rule]) => rule !== undefined)
  for (const [tool, rule] of entries) {
    if (typeof rule === "function") continue
    demand(typeof rule?.verdict === "string", `the rule for ${tool} is neither a function nor a decision`)
    defining(`the rule for ${tool}`, () => readDecision(rule))
  }
  return new Map(entries)
}

const quotasOf = (quotas: object = {}): Map<string, Quota.Rule<unknown>> => {
  demand(isPlainObject(quotas), "quotas must be a plain object of functions by tool name")
  const entries = Object.entries(quotas as Record<string, Quota.Rule<unknown>>).filter(([, rule]) => rule !== undefined)
  for (const [tool, rule] of entries)
    demand(typeof rule === "function", `the quota for ${tool} must be a function that gives Quota.take`)
  return new Map(entries)
}

const guardsOf = (guards: Guards<unknown> = {}): Guards => {
  demandOnly(["input", "output"], guards)
  for (const list of [guards.input ?? [], guards.output ?? []])
    demand(Array.isArray(list) && list.every(Predicate.isFunction), "guards must be lists of functions")
  return guards as Guards
}

export const isAgent = (value: unknown): value is Agent<unknown> =>
  Predicate.isRecord(value) && typeof value.name === "string" && value.policy instanceof Map

export const make = <
  T extends Tool.Any = never,
  Policy = unknown,
  NativePolicy = unknown,
  Output = string,
  OutputJson = string,
  Provided = never,
  R = never,
  Q = unknown,
  H extends AnyAgent = never,
  G = unknown
>(
  name: string,
  options: Options<T, Policy, NativePolicy, Output, OutputJson, Provided, R, Q, H, G>
): Agent<
  Output,
  | Exclude<
      | ToolNeeds<T>
      | RuleNeeds<Policy[keyof Policy]>
      | RuleNeeds<NativePolicy[keyof NativePolicy]>
      | RuleNeeds<Q[keyof Q]>
      | GuardNeeds<G[keyof G]>
      | AgentNeeds<H>,
      Provided | Scope
    >
  | R,
  [H] extends [never] ? Calls<T, NativePolicy> : AnyCall
> =>
  defining(`Agent ${name}`, () => {
    Schema.validateSync(Id)(name)
    demand(typeof options.instructions === "string", "it needs instructions")
    demandOnly(optionNames, options)
    if (options.output) demandSchema("output", options.output)
    demand(!options.provide || typeof options.provide === "function", "provide must be a function that gives a Layer")

    // What they need is in the type of the agent.
    const tools = new Map<string, Tool.Tool>()
    for (const tool of options.tools ?? []) {
      demand(typeof tool?.check === "function", "a tool must come from Tool.make or Tool.fromJsonSchema")
      if (isPlainObject(tool)) defining(`tool ${tool.name}`, () => demandOnly(toolFields, tool))
      demand(!tools.has(tool.name), `two tools are named ${tool.name}`)
      tools.set(tool.name, tool as Tool.Any as Tool.Tool)
    }
    const policy = rulesOf<never>(options.policy)
    const quotas = quotasOf(options.quotas)
    // A subagent's own tools have their own policy.
    for (const [tool, { role }] of tools) if (role?.kind === "subagent" && !policy.has(tool)) policy.set(tool, allow)

    const { handoffs = [] } = options
    let team: Pick<Agent<unknown>, "tools" | "handoffs"> | undefined
    const findTeam = (): NonNullable<typeof team> => {
      const targets: unknown = typeof handoffs === "function" ? handoffs() : handoffs
      demand(Array.isArray(targets) && targets.every(isAgent), "handoffs must be a list of agents from Agent.make")
      const all = new Map(tools)
      for (const tool of targets.map((target) => transferTool(target.name))) {
        demand(!all.has(tool.name), `two tools are named ${tool.name}`)
        all.set(tool.name, tool)
      }
      for (const tool of policy.keys()) demand(all.has(tool), `its policy names ${tool}, which is not one of its tools`)
      for (const tool of quotas.keys()) demand(all.has(tool), `its quotas name ${tool}, which is not one of its tools`)
      return { tools: all, handoffs: targets }
    }
    // Agents that hand back to each other are known only once all of them have been defined.
    if (typeof handoffs !== "function") team = findTeam()
    const knownTeam = (): NonNullable<typeof team> => {
      team ??= defining(`Agent ${name}`, findTeam)
      return team
    }

    return {
      name,
      instructions: options.instructions,
      get tools() {
        return knownTeam().tools
      },
      get handoffs() {
        return knownTeam().handoffs
      },
      policy,
      quotas,
      guards: guardsOf(options.guards),
      context: options.context && Schema.validateSync(ContextOptions)(options.context),
      nativePolicy: rulesOf<never>(options.nativePolicy),
      // With no schema given, `Output` is its default, a string.
      output: options.output ? structuredOutput(options.output) : (textOutput as OutputContract<Output>),
      budget: Schema.validateSync(Budget)(options.budget ?? {}),
      requires: Schema.validateSync(Schema.Array(Requirement))(options.requires ?? []).map(nameOf),
      provide: options.provide
    }
  })
