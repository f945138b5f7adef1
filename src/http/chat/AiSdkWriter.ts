import type { ToolResult } from "../../contract/Tool.js"
import type { Call, Ending, Writer } from "./Protocol.js"
import { WITHDRAWN } from "./Text.js"

/** Where in the client's messages a reply goes. */
export interface Place extends Pick<Writer, "after" | "answering"> {
  /** Absent where the client goes on with a message that it has. */
  readonly messageId?: string | undefined
  /** The states of that message's calls. */
  readonly calls?: ReadonlyMap<string, string> | undefined
  /** Calls in its other messages, which this reply cannot reach. */
  readonly elsewhere?: ReadonlySet<string> | undefined
  /** Only a client that reconnects takes several messages from one stream. */
  readonly isReplay?: boolean | undefined
}

export class AiSdkWriter implements Writer {
  readonly after: number
  readonly answering: string | undefined
  readonly #calls: Map<string, string>
  #messageId: string | undefined
  #hasStarted = false
  #step: string | undefined
  #openText: string | undefined

  constructor(
    readonly runId: string,
    readonly place: Place,
    readonly emit: (message: object | string) => void
  ) {
    this.after = place.after
    this.answering = place.answering
    this.#calls = new Map(place.calls)
    this.#messageId = place.messageId
    // A message that has to wait for its answer gets no empty one meanwhile.
    if (place.answering === undefined) this.#start()
  }

  #start(): void {
    if (this.#hasStarted) return
    this.#hasStarted = true
    this.emit({ type: "start", messageId: this.#messageId, messageMetadata: { runId: this.runId, status: "running" } })
  }

  #enter(step: string | undefined): void {
    this.#start()
    if (step === this.#step) return
    if (this.#step !== undefined) this.emit({ type: "finish-step" })
    if (step !== undefined) this.emit({ type: "start-step" })
    this.#step = step
  }

  textOf(): string {
    return ""
  }

  isOpen(callId: string): boolean {
    return this.#calls.get(callId)?.startsWith("output-") === false
  }

  text(responseId: string, id: string, delta: string): void {
    this.#enter(responseId)
    if (this.#openText !== id) this.emit({ type: "text-start", id })
    this.#openText = id
    this.emit({ type: "text-delta", id, delta })
  }

  endText(id: string): void {
    if (this.#openText === id) this.emit({ type: "text-end", id })
    this.#openText = undefined
  }

  /** `ai` 7 could drop it by `reset-step`, but 6 fails on that, and a request does not say which it is from. */
  withdraw(responseId: string, id: string): void {
    this.text(responseId, id, WITHDRAWN)
    this.emit({ type: "text-end", id, providerMetadata: { harness: { withdrawn: true } } })
    this.#openText = undefined
  }

  /** `providerExecuted` keeps the client from running a tool itself, or sending its result back. */
  call({ id, responseId, tool, input }: Call, { providerExecuted = true, title = "" } = {}): void {
    if (this.#calls.has(id) || this.place.elsewhere?.has(id)) return
    this.#enter(responseId)
    this.#calls.set(id, "input-available")
    const chunk = { toolCallId: id, toolName: tool, input, providerExecuted, title: title || undefined }
    this.emit({ type: "tool-input-available", ...chunk })
  }

  result(call: Call, result: ToolResult): void {
    this.call(call)
    if (!this.#calls.has(call.id)) return
    this.#calls.set(call.id, "output-available")
    const about = { toolCallId: call.id, providerExecuted: true }
    if (result.status === "completed") this.emit({ type: "tool-output-available", ...about, output: result.output })
    else if (result.status === "denied") this.emit({ type: "tool-output-denied", toolCallId: call.id })
    else this.emit({ type: "tool-output-error", ...about, errorText: result.reason })
  }

  turn(clientId: string): void {
    if (!this.place.isReplay) return
    this.#enter(undefined)
    this.emit({ type: "message-metadata", messageMetadata: { status: "succeeded" } })
    this.#messageId = `${this.runId}:${clientId}`
    this.#hasStarted = false
  }

  // The client sends by itself once the calls of the last step have their answers. So what the user is asked has a step
  // of its own, and where nothing is asked the last step holds no answer to send again.
  end({ status, error, asks, undelivered }: Ending): void {
    for (const { call, entry } of asks) {
      // An edit is another call to say yes to.
      if (entry.kind === "approval" && entry.edit) this.#calls.delete(call.id)
      const shown = { providerExecuted: entry.kind === "approval", title: entry.summary }
      this.call({ ...call, responseId: "asks" }, shown)
      if (entry.kind !== "approval" || !this.#calls.has(call.id)) continue
      this.emit({ type: "tool-approval-request", approvalId: entry.id, toolCallId: call.id, reason: entry.reason })
    }
    // Asks may all stand in an earlier message, if the user wrote again without answering.
    if (
      status === "waiting_for_approval" &&
      asks.every(({ call, entry }) => !this.#calls.has(call.id) && entry.kind === "approval")
    ) {
      this.#enter("waiting")
      this.emit({
        type: "data-waiting",
        id: this.runId,
        data: { runId: this.runId, on: asks.length > 0 ? "user" : "others" }
      })
    }
    if (undelivered.length > 0) {
      this.#start()
      this.emit({ type: "data-undelivered", id: this.runId, data: { messageIds: undelivered } })
    }
    if (this.place.calls && asks.length === 0 && this.#step === undefined) this.#enter("end")
    if (this.#hasStarted) {
      this.#enter(undefined)
      this.emit({ type: "message-metadata", messageMetadata: { status } })
    }
    if (error !== undefined) this.emit({ type: "error", errorText: error })
    const finishReason = error ? "error" : status === "waiting_for_approval" ? "tool-calls" : "stop"
    this.emit({ type: "finish", finishReason })
    this.emit("[DONE]")
  }
}
