import type { AgentEvent, Delta, RunOutcome } from "effect-harness"
import type { Resolution } from "./agent.js"

/** Control characters from a model or a tool must not reach the terminal. */
export const line = (label: string, text: string): string => `  ${label.padEnd(9)} ${text.replace(/\p{Cc}+/gu, " ")}`

export const count = (n: number, noun: string): string => `${n} ${noun}${n === 1 ? "" : "s"}`

/** One line for each event that a reader cares about. */
export const describeEvent = (event: AgentEvent | Delta): string | undefined => {
  switch (event.kind) {
    case "run.started":
      return line("ticket", event.data.request.task)
    case "tool.proposed":
      return line("model", `proposes ${event.data.tool} ${JSON.stringify(event.data.input)}`)
    case "policy.decided":
      if (event.data.verdict === "ask") return undefined
      return line("policy", event.data.verdict === "allow" ? "allows it" : `denies it: ${event.data.reason}`)
    case "approval.requested":
      return line("policy", `asks for approval: ${event.data.reason}`)
    case "tool.completed": {
      const { tool, result } = event.data
      const text = result.status === "completed" ? JSON.stringify(result.output) : result.reason
      return line("tool", `${tool} ${result.status} ${text}`)
    }
    case "tool.uncertain":
      return line("tool", `${event.data.tool} is uncertain: ${event.data.reason}`)
    case "run.paused":
      return line("paused", "the run waits in the database for a second person")
    case "run.resumed":
      return line("resumed", `from the journal, at event ${event.sequence}`)
    default:
      return undefined
  }
}

const resultOf = (outcome: RunOutcome<Resolution>): string => {
  switch (outcome.status) {
    case "succeeded":
      return JSON.stringify(outcome.output)
    case "waiting_for_approval":
      return `${outcome.pending.length} pending`
    case "failed":
      return outcome.error.message
    case "limited":
      return outcome.stopReason
    case "cancelled":
      return outcome.reason ?? ""
  }
}

export const describeOutcome = (outcome: RunOutcome<Resolution>): string => {
  const { steps, toolCalls, totalTokens, costUsd } = outcome.usage
  const cost = costUsd === undefined ? "" : `, $${costUsd.toFixed(4)}`
  return [
    line("outcome", `${outcome.status} ${resultOf(outcome)}`),
    line(
      "usage",
      `${count(steps, "model call")}, ${count(toolCalls, "tool call")}, ${count(totalTokens, "token")}${cost}`
    )
  ].join("\n")
}
