import * as Schema from "effect/Schema"
import { RecordedBudget } from "../contract/Budget.js"
import { event } from "../contract/event.js"
import { call, optionalText, text } from "../contract/fields.js"
import { RunStatus } from "../contract/Identity.js"
import { RunFailure } from "../contract/RunFailure.js"
import { Head, Pending } from "../contract/RunOutcome.js"
import { ToolResult, ToolSpec } from "../contract/Tool.js"
import { RunUsage } from "../contract/Usage.js"

/** Where a subagent's run stands in its tree. */
export const Parent = Schema.Struct({
  runId: text,
  callId: text,
  rootId: text,
  /** The agents of the runs above it, from the root down. */
  agents: Schema.Array(text),
  /** Digests of writes by runs that did not succeed. Making one again asks a person. */
  writes: Schema.Array(text)
})
export type Parent = typeof Parent.Type

/** A write that took effect in a child, or below it. */
export const ChildWrite = Schema.Struct({ runId: text, tool: text, input: text, summary: optionalText })
export type ChildWrite = typeof ChildWrite.Type

const child = { ...call, runId: text }
/** A child as its journal stood at `head`. `usage` is all that it has spent so far. */
const standing = { ...child, head: Head, usage: RunUsage, pending: Schema.Array(Pending) }

export const teamEvents = [
  /** Shares the append of `tool.started`. Until the child ends, its budget counts as spent. */
  event("child.reserved", { ...child, agent: text, task: text, budget: RecordedBudget }),
  /** The child's journal exists. It acts only after this. */
  event("child.started", child),
  event("child.waiting", standing),
  /** A child that has ended may still have uncertain writes in `pending`. */
  event("child.ended", {
    ...standing,
    status: RunStatus,
    error: Schema.optional(RunFailure),
    result: ToolResult,
    writes: Schema.Array(ChildWrite),
    writeDigests: Schema.Array(text)
  }),
  event("agent.changed", { from: text, to: text, instructions: text, tools: Schema.Array(ToolSpec) })
] as const

/** A subagent's run, as its parent's journal last told of it. */
export interface Child {
  readonly callId: string
  readonly tool: string
  readonly runId: string
  readonly agent: string
  readonly task: string
  readonly budget: RecordedBudget
  readonly started: boolean
  readonly head?: Head | undefined
  readonly usage?: RunUsage | undefined
  readonly pending: ReadonlyArray<Pending>
  /** Present once it has ended. */
  readonly result?: ToolResult | undefined
}

/** A child as its own journal stands. */
export interface Report {
  readonly queued: boolean
  readonly head: Head
  readonly usage: RunUsage
  readonly pending: ReadonlyArray<Pending>
  readonly end?: {
    readonly status: RunStatus
    readonly error?: RunFailure | undefined
    readonly result: ToolResult
    readonly writes: ReadonlyArray<ChildWrite>
    readonly writeDigests: ReadonlyArray<string>
  }
}

/** What a look at a child found. One that could not be started has the reason. */
export type Finding = Report | "missing" | { readonly refused: string }
