import { type Model, type ModelRequest, type ModelResponse, OpenAIChatCompletionsModel, Usage } from "@openai/agents"
import { type AssistantMessage, type Delta, isCutOff } from "../../contract/Message.js"
import { finishReasonOf } from "../../contract/ModelCandidate.js"
import { type ModelError, toModelFailure } from "../../contract/ModelError.js"
import type { ToolResult } from "../../contract/Tool.js"
import { cutOffError } from "../../model/loop.js"
import { classifyFailure } from "../../wire/errors.js"
import { allMedia } from "../../wire/resultContent.js"
import { resultMedia, vendorRules } from "../../wire/vendors.js"
import { Batch } from "./Batch.js"
import { type Answer, callModel } from "./callModel.js"
import { itemsOf, outputOf, withAttachmentsApart } from "./items.js"
import { modelRequestOf, withCap, withoutUnsafeRetries } from "./modelRequest.js"
import * as Extensions from "./OpenAiAgentsExtensions.js"
import { partsOf } from "./parts.js"
import type { Session } from "./Session.js"
import { PROVIDER, type Transcript, type Turn, turnOf } from "./Turn.js"

/**
 * One run of the SDK's loop: the main one or a subagent's. It stands where the model stood. Turns that are in the
 * journal are answered from there, which brings the SDK back to where it was, so no `RunState` is ever stored.
 */
export class Conversation {
  /** The native agent whose turn it is, and the harness's tools that it has. */
  speaker: { readonly name: string; readonly own: ReadonlySet<string> }
  batch: Batch
  /** What the latest failed model call threw, and what that was recorded as. */
  failure: { readonly thrown: unknown; readonly error: ModelError } | undefined
  readonly #recorded: Array<Turn>
  /** Results that the SDK words itself, such as that of a denied handoff, or has only the text of, by call id. */
  readonly #corrections: Map<string, ToolResult>
  #responding: Promise<unknown> = Promise.resolve()

  constructor(
    readonly session: Session,
    readonly nested: boolean,
    agent: string,
    transcript?: Transcript
  ) {
    this.speaker = { name: agent, own: new Set() }
    this.batch = new Batch(session, [], nested)
    this.#recorded = [...(transcript?.turns ?? [])]
    this.#corrections = new Map(transcript?.attached)
  }

  /** Whether the next response is already in the journal. */
  get replaying(): boolean {
    return this.#recorded.length > 0
  }

  /** After a timeout the SDK retries at once, but the attempt before has to be recorded first. */
  respond(model: Model, name: string | undefined, request: ModelRequest): Promise<ModelResponse> {
    const next = () => this.#respond(model, name, request)
    const response = this.#responding.then(next, next)
    this.#responding = response
    return response
  }

  /** Leaves no call open when the SDK's run has ended. */
  async finish(status: "completed" | "failed"): Promise<void> {
    await this.#responding.catch(() => undefined)
    if (status === "failed" && !this.batch.proposed) return
    await this.batch.close()
    await this.batch.settleHosted("unsent")
  }

  async #respond(model: Model, name: string | undefined, request: ModelRequest): Promise<ModelResponse> {
    for (const [id, result] of await this.batch.close()) this.#corrections.set(id, result)
    const recorded = this.#recorded.shift()
    if (recorded) return { output: this.#begin(recorded), usage: new Usage() }
    const { turn, answer } = await this.#ask(model, name, request)
    if (request.signal?.aborted) {
      // It timed out while its answer was being recorded. A retry gets that answer.
      this.#recorded.push(turn)
      throw request.signal.reason
    }
    const { usage, responseId, requestId } = answer
    return { output: this.#begin(turn), usage, responseId, requestId }
  }

  #begin({ message, calls }: Turn): ModelResponse["output"] {
    if (isCutOff(message.finishReason ?? "stop")) throw cutOffError(message)
    const output = itemsOf(message.content)
    this.batch = new Batch(this.session, calls, this.nested)
    return output
  }

  #inputFor(model: Model, name: string | undefined, input: ModelRequest["input"]): ModelRequest["input"] {
    if (typeof input === "string") return input
    const { vendor } = this.session.options
    const isChat = model instanceof OpenAIChatCompletionsModel
    const taken = isChat || vendor ? vendorRules(vendor).media : allMedia
    const media = resultMedia(taken, name, undefined)
    const corrected = input.map((item) => {
      if (item.type !== "function_call_result") return item
      const result = this.#corrections.get(item.callId)
      return result === undefined ? item : { ...item, output: outputOf(result, media) }
    })
    return isChat ? withAttachmentsApart(corrected) : corrected
  }

  async #ask(model: Model, name: string | undefined, request: ModelRequest): Promise<{ turn: Turn; answer: Answer }> {
    const { session, nested, batch, speaker } = this
    const asked = modelRequestOf(name, session.options.vendor, request)
    const permit = await session.ask((link) => link.requestModel({ ...asked, nested }))
    if (permit._tag === "Suspend") {
      await batch.settleHosted("unsent")
      return session.suspend()
    }
    const { step, maxOutputTokens: cap } = permit
    const sent: ModelRequest = {
      ...withoutUnsafeRetries(request),
      input: this.#inputFor(model, name, request.input),
      modelSettings: cap === undefined ? request.modelSettings : withCap(request.modelSettings, cap, model, name)
    }
    const onDelta = (delta: Delta): void => session.deltas(nested ? [] : [delta])
    const answer = await callModel(model, sent, session.options.stream === false ? undefined : onDelta).catch(
      async (thrown) => {
        const error = classifyFailure(thrown, { secrets: [] })
        this.failure = { thrown, error }
        await batch.settleHosted("failed")
        await session.ask((link) => link.emit({ kind: "model.failed", data: { step, error: toModelFailure(error) } }))
        if (session.uncertain) session.suspend()
        // The SDK's retry policy reads the original.
        throw thrown
      }
    )
    await batch.settleHosted("answered")

    const output = partsOf(answer.output, { session, request, own: speaker.own })
    const refused = output.some((part) => part.type === "refusal")
    const finishReason = answer.cutOff ?? (refused ? "refusal" : finishReasonOf({ output }))
    const { responseId, requestId } = answer
    await session.ask((link) =>
      link.emit({
        kind: "model.completed",
        data: { step, output, finishReason, usage: answer.reported, model: answer.model },
        extensions: [Extensions.response.make({ agent: speaker.name, responseId, requestId })]
      })
    )
    const message: AssistantMessage = { role: "assistant", content: output, origin: PROVIDER, finishReason }
    return { turn: turnOf(message), answer }
  }
}
