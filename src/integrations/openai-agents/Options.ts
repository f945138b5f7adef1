import type { InputGuardrailFunctionArgs, RunConfig } from "@openai/agents"
import type { RunRequest } from "../../contract/RunRequest.js"
import type { EffectClass } from "../../contract/Tool.js"

/** An `Agent` of the SDK, whatever its context and output types. */
export type NativeAgent = InputGuardrailFunctionArgs["agent"]

export interface Options {
  /** Where each run starts, with its handoffs, tools and guardrails. By default, a plain agent. */
  readonly agent?: NativeAgent | undefined
  /** As for the SDK's `Runner`: the model and its provider, settings, guardrails. Only `tracingDisabled: false` traces. */
  readonly runConfig?: Partial<RunConfig> | undefined
  /** Who bills for the models, such as "groq" or "ollama". Without one, a model has its maker's price. */
  readonly vendor?: string | undefined
  /** The SDK's run context. It is made anew at each start and resume, and is not stored. */
  readonly context?: ((request: RunRequest) => unknown) | undefined
  /**
   * The harness's tools that each native agent gets, by that agent's name. One that is not listed gets none.
   * By default the first agent and its handoffs get them all, and subagents none.
   */
  readonly tools?: Readonly<Record<string, ReadonlyArray<string>>> | undefined
  /** A native tool is a write unless it is listed here. A handoff is a read. */
  readonly nativeEffects?: Readonly<Record<string, EffectClass>> | undefined
  /** Admits hosted tools that the server runs without asking, such as web search. They are only recorded. */
  readonly allowUngatedTools?: boolean | undefined
  /** True by default. */
  readonly stream?: boolean | undefined
}

/** The SDK's exporter sends prompts and results to OpenAI, whatever the model's server, so it has to be asked for. */
export const isTraced = ({ runConfig }: Options): boolean => runConfig?.tracingDisabled === false
