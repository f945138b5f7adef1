import { asTold } from "../approvals/fold.js"
import type { AgentEvent, DataOf } from "../contract/AgentEvent.js"
import type { AssistantMessage, Message, ToolCallPart, UserMessage } from "../contract/Message.js"
import type { ToolResult } from "../contract/Tool.js"
import { fateOfSettled } from "../guards/fold.js"
import { withoutUnread } from "../messages/unread.js"
import { withLateAnswers } from "./lateAnswers.js"

interface TurnCall {
  readonly part: ToolCallPart
  callId?: string
  result?: ToolResult | undefined
  uncertain?: ToolResult | undefined
}

/** An assistant message, and what has become of its calls. */
interface Turn {
  message: AssistantMessage
  readonly calls: Array<TurnCall>
}

const notRun: ToolResult = { status: "failed", reason: "this call was not run" }

const turnOf = (message: AssistantMessage): Turn => ({
  message,
  calls: message.content.filter((part) => part.type === "tool-call").map((part) => ({ part }))
})

const closed = ({ message, calls }: Turn): Array<Message> => {
  const content = calls.map(({ part: { id, name }, result, uncertain }) => ({
    type: "tool-result" as const,
    id,
    name,
    result: result ?? uncertain ?? notRun
  }))
  return content.length === 0 ? [message] : [message, { role: "tool", content }]
}

/** A provider may propose a call that no response showed. The transcript then shows it all the same. */
const attach = (turn: Turn, { callId, providerCallId: id, tool: name, input }: DataOf<"tool.proposed">): void => {
  const shown = turn.calls.find((call) => call.callId === undefined && call.part.id === id)
  if (shown) {
    shown.callId = callId
    return
  }
  const part: ToolCallPart = { type: "tool-call", id, name, input }
  turn.message = { ...turn.message, content: [...turn.message.content, part] }
  turn.calls.push({ part, callId })
}

const userSays = (text: string, attachments: DataOf<"run.started">["request"]["attachments"] = []): UserMessage => ({
  role: "user",
  content: [{ type: "text", text }, ...attachments]
})

/**
 * A run's conversation, in a form that any provider can take. Each call has one result, except that a run which has
 * not ended stops at the assistant message whose calls are still open.
 */
export const transcriptOf = (events: Iterable<AgentEvent>): Array<Message> => {
  const messages: Array<Message> = []
  const steps = new Map<number, DataOf<"model.started">>()
  const received = new Map<string, string>()
  let provider = ""
  let turn: Turn | undefined
  let ended = false
  let isUnguarded = false
  const close = (): void => {
    if (turn) messages.push(...closed(turn))
    turn = undefined
  }
  const callOf = (callId: string): Partial<TurnCall> => turn?.calls.find((call) => call.callId === callId) ?? {}

  for (const event of withLateAnswers(withoutUnread(Array.from(events)))) {
    const fate = isUnguarded && fateOfSettled(event)
    if (fate) isUnguarded = false
    if (turn && fate === "stop")
      turn = turnOf({ ...turn.message, content: [], finishReason: "content-filter", extensions: undefined })
    switch (event.kind) {
      case "run.started": {
        provider = event.data.manifest.provider
        messages.push(userSays(event.data.request.task, event.data.request.attachments))
        const inherited = event.data.continues?.transcript ?? []
        const last = inherited.at(-1)
        if (last?.role === "assistant") turn = turnOf(last)
        for (const message of turn ? inherited.slice(0, -1) : inherited) messages.push(message)
        break
      }
      case "run.migrated":
        provider = event.data.manifest.provider
        break
      case "model.started":
        steps.set(event.data.step, event.data)
        break
      case "model.completed": {
        const step = steps.get(event.data.step)
        if (step?.nested) break
        close()
        const { output: content, finishReason } = event.data
        const origin = step?.origin ?? provider
        turn = turnOf({ role: "assistant", content, origin, finishReason, extensions: event.extensions })
        isUnguarded = event.data.settledBy !== undefined
        break
      }
      case "tool.proposed":
        if (event.data.nested) break
        turn ??= turnOf({ role: "assistant", content: [], origin: provider })
        attach(turn, event.data)
        break
      case "tool.uncertain":
        callOf(event.data.callId).uncertain = { status: "uncertain", reason: event.data.reason }
        break
      case "tool.inherited":
        callOf(event.data.callId).result = event.data.result
        break
      case "tool.completed":
        callOf(event.data.callId).result = asTold(event.data)
        break
      case "message.received":
        received.set(event.data.messageId, event.data.text)
        break
      case "message.delivered":
        close()
        messages.push(userSays(received.get(event.data.messageId) ?? ""))
        break
      case "output.rejected":
        close()
        messages.push(userSays(`Your answer was not accepted: ${event.data.reason}\nAnswer again, with the JSON only.`))
        break
      case "run.completed": {
        close()
        if (messages.at(-1)?.role === "assistant") break
        const { output } = event.data
        const text = typeof output === "string" ? output : JSON.stringify(output)
        messages.push({ role: "assistant", content: [{ type: "text", text }], origin: provider })
        break
      }
      case "run.failed":
      case "run.cancelled":
      case "run.limited":
        // The turn stays open, since an uncertain write may still get its result.
        ended = true
        break
      default:
        break
    }
  }
  if (!ended && turn?.calls.some((call) => call.result === undefined)) messages.push(turn.message)
  else close()
  return messages
}
