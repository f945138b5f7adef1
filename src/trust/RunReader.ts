import type { AgentEvent, DataOf } from "../contract/AgentEvent.js"
import type { Json } from "../contract/Json.js"
import type { Message } from "../contract/Message.js"
import type { ToolResult } from "../contract/Tool.js"
import type { Source } from "./contract.js"
import { leavesOf } from "./paths.js"
import { textsOf } from "./resultTexts.js"
import type { Reading } from "./Sightings.js"

/** Picks from one run's events, in order, what its model was given besides instructions. No model text is among that. */
export class RunReader {
  readonly #inputs = new Map<string, Array<Json>>()
  readonly #undelivered = new Map<string, DataOf<"message.received">>()
  #speaksForRequester = false

  /** Only the words of `requester` can vouch. */
  constructor(readonly requester: string) {}

  read({ kind, data, runId }: AgentEvent): Reading | undefined {
    switch (kind) {
      case "run.started": {
        const { actorId, task, vouches } = data.request
        this.#speaksForRequester = actorId === this.requester && vouches !== false
        // A subagent's task was written by a model.
        if (data.parent) return undefined
        const isOwnWords = this.#speaksForRequester && vouches === true
        return { source: { kind: "task", runId, actorId }, texts: [task], vouches: isOwnWords }
      }
      case "message.received":
        this.#undelivered.set(data.messageId, data)
        return undefined
      case "message.delivered": {
        const { actorId, text = "" } = this.#undelivered.get(data.messageId) ?? {}
        const vouches = this.#speaksForRequester && actorId === this.requester
        return { source: { kind: "message", runId, actorId }, texts: [text], vouches }
      }
      case "tool.proposed":
      case "approval.requested":
      case "tool.started":
        this.#inputsWith(data)
        return undefined
      case "approval.edited": {
        const { actorId, tool, callId, input } = data
        const before = [...(this.#inputs.get(callId) ?? [])]
        this.#inputsWith(data)
        const texts = leavesOf(input, () => true)
        return { source: { kind: "edit", runId, actorId, tool, callId }, texts, vouches: false, inputs: before }
      }
      case "tool.inherited":
      case "tool.completed": {
        const { callId, tool, result } = data
        this.#inputsWith(data)
        return result && this.#result({ runId, tool, callId }, result, this.#inputs.get(callId) ?? [])
      }
      default:
        return undefined
    }
  }

  /** The results in a successor's copy of a run. Its messages do not say who wrote them, and so are left out. */
  readCopy(runId: string, transcript: ReadonlyArray<Message>): Array<Reading> {
    return transcript.flatMap((message, place) => {
      const response = transcript[place - 1]
      if (message.role !== "tool" || response?.role !== "assistant") return []
      const inputs = response.content.flatMap((part) => (part.type === "tool-call" ? [part.input] : []))
      return message.content.map(({ name: tool, result }, n) =>
        this.#result({ runId, tool }, result, [inputs[n] ?? null])
      )
    })
  }

  #result(source: Omit<Source, "kind">, result: ToolResult, inputs: ReadonlyArray<Json>): Reading {
    // The answer to a question is somebody's words.
    const counts = result.status === "completed" && (source.tool !== "ask_user" || this.#speaksForRequester)
    const vouches = (counts && result.vouches) || false
    return { source: { kind: "result", ...source }, texts: textsOf(result), vouches, inputs }
  }

  #inputsWith({ callId, input }: { readonly callId: string; readonly input?: Json | undefined }): void {
    if (input !== undefined) this.#inputs.set(callId, [...(this.#inputs.get(callId) ?? []), input])
  }
}
