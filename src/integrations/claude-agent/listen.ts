import type { SDKMessage, SDKResultMessage } from "@anthropic-ai/claude-agent-sdk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { isJson } from "../../contract/Json.js"
import type { ProviderError } from "../../contract/ModelError.js"
import { asObjects } from "../../wire/fields.js"
import type { Calls } from "./Calls.js"
import * as Extensions from "./ClaudeAgentExtensions.js"
import { sdkFailure } from "./child.js"

/** Records what the SDK says of its tools and subagents, until its turn has a result. */
export const listen = (
  messages: Stream.Stream<SDKMessage, ProviderError>,
  calls: Calls
): Effect.Effect<SDKResultMessage, ProviderError> => {
  const subagents = new Map<string, Extensions.Subagent>()
  const note = (subagent: Extensions.Subagent): Effect.Effect<void> => {
    subagents.set(subagent.agentId, subagent)
    return calls.link.emit({ kind: "note", data: {}, extensions: [Extensions.subagent.make(subagent)] })
  }

  const hear = (message: SDKMessage): Effect.Effect<void, ProviderError> => {
    if (message.type === "user") {
      const { content } = message.message
      return isJson(content)
        ? calls.report(asObjects(content), "agent_id" in message ? message.agent_id : undefined)
        : Effect.void
    }
    if (message.type !== "system") return Effect.void
    switch (message.subtype) {
      case "init": {
        // The SDK would go on without its tools.
        const down = message.mcp_servers.find(({ status }) => status === "failed")
        return down ? sdkFailure(`it could not connect to the MCP server ${down.name}`) : Effect.void
      }
      case "task_started": {
        const { task_id: agentId, subagent_type: name, tool_use_id: toolUseId } = message
        return name === undefined ? Effect.void : note({ agentId, name, toolUseId, status: "started" })
      }
      case "task_notification": {
        const started = subagents.get(message.task_id)
        return started ? note({ ...started, status: calls.stopping ? "stopped" : message.status }) : Effect.void
      }
      case "permission_denied": {
        const { tool_name: tool, tool_use_id: toolUseId, message: reason } = message
        return calls.noteDenial({ tool, toolUseId, reason, by: "sdk" })
      }
      default:
        return Effect.void
    }
  }

  return messages.pipe(
    Stream.tap(hear),
    Stream.filter((message) => message.type === "result"),
    Stream.runHead,
    Effect.flatMap(Option.match({ onNone: () => sdkFailure("it ended with no result"), onSome: Effect.succeed }))
  )
}
