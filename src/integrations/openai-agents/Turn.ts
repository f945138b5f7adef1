import type { AgentInputItem } from "@openai/agents"
import type { AssistantMessage, Message, OutputPart, ProposedCall, ToolCallPart } from "../../contract/Message.js"
import type { ToolResult } from "../../contract/Tool.js"
import { History } from "../../model/History.js"
import { nativeState } from "../../wire/history.js"
import { hasAttachments, isHosted, itemsOf, resultItem, userItem } from "./items.js"
import * as Extensions from "./OpenAiAgentsExtensions.js"
import type { Session } from "./Session.js"

export const PROVIDER = "openai-agents"

export interface Call {
  /** As the SDK sees it. Its id is unique, so it may differ from the recorded one. */
  readonly part: ToolCallPart
  readonly proposal: ProposedCall
  /** Absent while the harness has still to answer. */
  readonly result: ToolResult | undefined
}

/** One response, and its calls. */
export interface Turn {
  readonly message: AssistantMessage
  readonly calls: ReadonlyArray<Call>
}

export const turnOf = (
  message: AssistantMessage,
  results: ReadonlyArray<ToolResult> = [],
  claimId: (id: string) => string = (id) => id
): Turn => {
  const calls: Array<Call> = []
  const content = message.content.map((recorded): OutputPart => {
    if (recorded.type !== "tool-call") return recorded
    const { type: _, extensions: __, ...proposal } = recorded
    const part = isHosted(recorded) ? recorded : { ...recorded, id: claimId(recorded.id) }
    const withheld = nativeState(Extensions.withheld, recorded)
    calls.push({ part, proposal, result: withheld ? { status: "failed", ...withheld } : results[calls.length] })
    return part
  })
  return { message: { ...message, content }, calls }
}

const itemsOfTurn = ({ message, calls }: Turn): Array<AgentInputItem> => [
  ...itemsOf(message.content),
  ...calls.flatMap(({ part, result }) => (result ? [resultItem(part, result)] : []))
]

export interface Transcript {
  /** The SDK's input, which ends with the last user message. */
  readonly input: string | Array<AgentInputItem>
  /** The results in `input` that have attachments, by call id. */
  readonly attached: ReadonlyMap<string, ToolResult>
  /** The turns since then, which the SDK is to replay. */
  readonly turns: ReadonlyArray<Turn>
}

export const readTranscript = (session: Session): Transcript => {
  const messages = new History("", session.input.transcript).promptFor(PROVIDER)
  const resultsIn = (message: Message | undefined) =>
    message?.role === "tool" ? message.content.map((part) => part.result) : []
  const input: Array<AgentInputItem> = []
  const turns: Array<Turn> = []
  const attached = new Map<string, ToolResult>()
  for (const [index, message] of messages.entries()) {
    if (message.role === "assistant") turns.push(turnOf(message, resultsIn(messages[index + 1]), session.claimId))
    if (message.role !== "user") continue
    for (const { part, result } of turns.flatMap(({ calls }) => calls)) {
      if (result && hasAttachments(result)) attached.set(part.id, result)
    }
    input.push(...turns.splice(0).flatMap(itemsOfTurn), userItem(message))
  }
  // Guardrails are mostly written for a string.
  const [first] = messages
  const only = input.length === 1 && first?.role === "user" && first.content.length === 1 ? first.content[0] : undefined
  return { input: only?.type === "text" ? only.text : input, attached, turns }
}
