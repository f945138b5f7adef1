import type { AgentEvent } from "../../contract/AgentEvent.js"
import type { Attributes } from "./spanAttributes.js"

const about = ({ tool, callId }: { readonly tool: string; readonly callId: string }): Attributes => ({
  "gen_ai.tool.name": tool,
  "gen_ai.tool.call.id": callId
})

/** The attributes of an event that has no span of its own and is worth a mark on the run's. None holds content. */
export const markOf = ({ kind, data }: AgentEvent): Attributes | undefined => {
  switch (kind) {
    case "policy.decided":
      if (data.verdict === "allow") return undefined
      return {
        ...about(data),
        "effect_harness.verdict": data.verdict,
        "effect_harness.rule": data.rule,
        "effect_harness.untrusted": data.origins && [
          ...new Set(data.origins.flatMap(({ path, trusted }) => (trusted ? [] : path)))
        ]
      }
    case "approval.voided":
      return { ...about(data), "effect_harness.cause": data.cause }
    case "wait.opened":
      return { ...about(data), "effect_harness.wait": data.kind }
    case "wait.reopened":
    case "wait.expired":
      return about(data)
    case "agent.changed":
      return { "effect_harness.from": data.from, "gen_ai.agent.name": data.to }
    case "guard.decided":
      return {
        "effect_harness.subject": data.subject,
        "effect_harness.verdict": data.verdict,
        "effect_harness.guard": data.guard
      }
    case "message.delivered":
    case "history.cut":
    case "history.compacted":
      return {}
    default:
      return undefined
  }
}
