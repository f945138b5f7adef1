import { type ToolResult, toolResultText } from "../../contract/Tool.js"
import type { AgUiMessages } from "./AgUiMessages.js"
import type { Call, Ending, Writer } from "./Protocol.js"
import { WITHDRAWN } from "./Text.js"

/** What the client's history holds. It is sent only the rest. */
interface Has {
  readonly messages: AgUiMessages
  readonly texts: Map<string, string>
  readonly calls: Set<string>
  readonly results: Set<string>
}

const responseSchema = {
  type: "object",
  properties: { approved: { type: "boolean" }, reason: { type: "string" } },
  required: ["approved"]
}

export class AgUiWriter implements Writer {
  readonly after = -1
  #openText: string | undefined

  /** To AG-UI each request is a run, which `names` names. */
  constructor(
    readonly runId: string,
    readonly names: { readonly threadId: string; readonly runId: string },
    readonly has: Has,
    readonly emit: (message: object) => void
  ) {
    emit({ type: "RUN_STARTED", ...names, metadata: { runId } })
  }

  textOf(id: string): string {
    return this.has.texts.get(id) ?? ""
  }

  isOpen(callId: string): boolean {
    return this.has.calls.has(callId) && !this.has.results.has(callId)
  }

  text(_: string, messageId: string, delta: string): void {
    if (this.#openText !== messageId) this.emit({ type: "TEXT_MESSAGE_START", messageId, role: "assistant" })
    this.#openText = messageId
    this.emit({ type: "TEXT_MESSAGE_CONTENT", messageId, delta })
    this.#setText(messageId, this.textOf(messageId) + delta)
  }

  #setText(id: string, content: string): void {
    this.has.texts.set(id, content)
    this.has.messages.write({ id, role: "assistant", content })
  }

  withdraw(responseId: string, id: string): void {
    this.endText(id)
    this.#setText(id, "")
    const messages = this.has.messages.snapshot()
    if (messages) this.emit({ type: "MESSAGES_SNAPSHOT", messages })
    else this.text(responseId, id, WITHDRAWN)
    this.endText(id)
  }

  endText(messageId: string): void {
    if (this.#openText === messageId) this.emit({ type: "TEXT_MESSAGE_END", messageId })
    this.#openText = undefined
  }

  call({ id: toolCallId, responseId, tool, input }: Call): void {
    if (this.has.calls.has(toolCallId)) return
    this.has.calls.add(toolCallId)
    this.emit({ type: "TOOL_CALL_START", toolCallId, toolCallName: tool, parentMessageId: responseId })
    const called = { name: tool, arguments: JSON.stringify(input) }
    this.emit({ type: "TOOL_CALL_ARGS", toolCallId, delta: called.arguments })
    this.emit({ type: "TOOL_CALL_END", toolCallId })
    const toolCalls = [{ id: toolCallId, type: "function", function: called }]
    this.has.messages.write({ id: responseId, role: "assistant", toolCalls })
  }

  result(call: Call, result: ToolResult): void {
    this.call(call)
    if (this.has.results.has(call.id)) return
    this.has.results.add(call.id)
    const [id, fields] = [`${call.id}:result`, { toolCallId: call.id, content: toolResultText(result), role: "tool" }]
    this.emit({ type: "TOOL_CALL_RESULT", messageId: id, ...fields })
    this.has.messages.write({ id, ...fields })
  }

  turn(): void {}

  // A client sends nothing more until it has answered every interrupt. So a question is none, since a plain message
  // answers it, and nor is a wait for someone else.
  end({ status, error, asks, undelivered }: Ending): void {
    const { runId } = this
    for (const { call } of asks) this.call(call)
    if (status === "waiting_for_approval" && asks.length === 0)
      this.emit({ type: "CUSTOM", name: "waiting", value: { runId } })
    if (undelivered.length > 0) this.emit({ type: "CUSTOM", name: "undelivered", value: { messageIds: undelivered } })
    const interrupts = asks.flatMap(({ call, entry }) => {
      if (entry.kind !== "approval") return []
      const message = entry.summary ?? entry.reason
      return {
        id: entry.id,
        reason: "tool_call",
        message,
        toolCallId: call.id,
        responseSchema,
        expiresAt: entry.terms.expiresAt
      }
    })
    const plain = { type: status === "cancelled" ? "cancelled" : "success" }
    const outcome = interrupts.length > 0 ? { type: "interrupt", interrupts } : plain
    this.emit(
      error === undefined
        ? { type: "RUN_FINISHED", ...this.names, outcome, result: { runId, status } }
        : { type: "RUN_ERROR", message: error, code: status }
    )
  }
}
