import type { RunOutcome, RunStatus, RunUsage, StopReason, ToolResult } from "../../index.js"
import type { Style } from "./Screen.js"

export const count = (n: number, noun: string): string => `${n.toLocaleString("en-US")} ${noun}${n === 1 ? "" : "s"}`

/** An ISO time, to the second. */
export const moment = (iso: string): string => `${iso.slice(0, 10)} ${iso.slice(11, 19)} UTC`

export const withReason = (text: string, reason: string | undefined): string => (reason ? `${text}: ${reason}` : text)

export const describeUsage = ({ steps, toolCalls, totalTokens, costUsd, estimated }: RunUsage): string =>
  [
    count(steps, "model call"),
    count(toolCalls, "tool call"),
    `${estimated ? "about " : ""}${count(totalTokens, "token")}`,
    ...(costUsd === undefined || steps === 0 ? [] : [`$${costUsd.toFixed(4)}`])
  ].join(", ")

export const describeResult = (result: ToolResult): string =>
  result.status === "completed" ? JSON.stringify(result.output) : `${result.status}: ${result.reason}`

export const capNames: Readonly<Record<StopReason, string>> = {
  max_steps: "model calls",
  max_tool_calls: "tool calls",
  max_input_tokens: "input tokens",
  max_output_tokens: "output tokens",
  max_total_tokens: "tokens",
  max_cost: "cost",
  max_duration: "time"
}

export const statusStyles: Readonly<Record<RunStatus, Style>> = {
  running: "cyan",
  waiting_for_approval: "yellow",
  succeeded: "green",
  failed: "red",
  cancelled: "yellow",
  limited: "yellow"
}

/** In the form that `audit verify --head` takes. */
export const describeHead = ({ sequence, hash }: RunOutcome["head"]): string => `${sequence}:${hash}`
