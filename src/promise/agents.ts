import type { StandardSchemaV1 } from "@standard-schema/spec"
import { Agent as Core } from "../index.js"
import type { Json, JsonObject } from "./json.js"
import type * as Policy from "./Policy.js"
import type * as Quota from "./Quota.js"
import { providerOf } from "./runtime/provider.js"
import type { Shapes } from "./shapes.js"
import type { Tool } from "./tools.js"
import type { AnyCall, Budget, MaybePromise, Model, Requester } from "./types.js"

/** `Call` is the name and input of any call that it may wait on. */
export interface Agent<Output = string, Call extends AnyCall = AnyCall> {
  readonly name: string
  readonly instructions: string
  /** Only a type. It is never there. */
  readonly "~outcome"?: { readonly output: Output; readonly call: Call }
}

/** `true` or `Policy.allow` passes the text. Anything else stops it, and so does a guard that throws or hangs. */
export type Guard = (text: string, requester: Requester) => MaybePromise<boolean | Policy.Decision>

type InputOf<T> = T extends Tool<string, infer Input> ? Input : never
type Rules<Input> = { readonly policy: Policy.Rule<Input>; readonly quotas: Quota.Rule<Input> }

/** Where some names are known only at run time, any name is taken, and `defineAgent` checks it. */
type ByTool<T extends Tool, Kind extends keyof Rules<never>> = {
  readonly [Each in T as string extends Each["name"] ? never : Each["name"]]?: Rules<InputOf<Each>>[Kind]
} & (string extends T["name"] ? Readonly<Record<string, Rules<JsonObject>[Kind] | CallableFunction>> : unknown)

type CallOf<T> =
  T extends Tool<infer Name, unknown, infer InputJson>
    ? { readonly tool: Name; readonly input: InputJson & JsonObject }
    : never

/** What the function returns is checked when it is called. As a type, it would make agents that hand back `any`. */
type Handoffs = ReadonlyArray<Agent<unknown>> | CallableFunction

export interface AgentOptions<T extends Tool, Output> {
  readonly instructions: string
  readonly tools?: ReadonlyArray<T> | undefined
  /** The output is a string without it. */
  readonly output?: StandardSchemaV1<unknown, Output> | undefined
  /** With no rule, a read is allowed and anything else asks. */
  readonly policy?: NoInfer<ByTool<T, "policy">> & {
    readonly [transfer: `transfer_to_${string}`]: Policy.Rule<unknown>
  }
  /** What each call of a tool takes of limits that hold across runs. */
  readonly quotas?: NoInfer<ByTool<T, "quotas">>
  /** The agents that it may hand the conversation to. A function can give one that is defined later. */
  readonly handoffs?: Handoffs | undefined
  readonly guards?: { readonly input?: ReadonlyArray<Guard>; readonly output?: ReadonlyArray<Guard> } | undefined
  /** Older turns are summarised, to keep each prompt within `maxTokens`. */
  readonly context?: Shapes["ContextOptions"]
  /** Rules for the tools that a provider runs itself, by the provider's names for them. */
  readonly nativePolicy?: Readonly<Record<string, Policy.Rule<Json>>> | undefined
  readonly budget?: Budget | undefined
  readonly requires?: ReadonlyArray<Shapes["Requirement"]> | undefined
}

/** Other agents' tools, and a provider's own, can have any name and input. */
type Calls<T extends Tool, Given> = [T] extends [never]
  ? AnyCall
  : string extends T["name"]
    ? AnyCall
    : [Extract<Given, "handoffs" | "nativePolicy">] extends [never]
      ? CallOf<T>
      : AnyCall

export const defineAgent = Core.make as <
  T extends Tool = never,
  Output = string,
  Given extends keyof AgentOptions<T, Output> = never
>(
  name: string,
  options: AgentOptions<T, Output> & { readonly [Name in Given]?: unknown }
) => Agent<Output, Calls<T, Given>>

export interface SubagentOptions {
  readonly description: string
  /** Caps each call, below its share of what the parent has left. */
  readonly budget?: Budget | undefined
  /** The parent's when absent. */
  readonly model?: Model | undefined
}

/** An agent as a tool of another. Each call is a run of its own, for the same requester and within the parent's budget. */
export const asTool = (
  agent: Agent<unknown>,
  { model, ...options }: SubagentOptions
): Tool<string, { readonly task: string }> =>
  Core.asTool(agent as Core.Agent<unknown>, { ...options, provider: model && providerOf(model) })
