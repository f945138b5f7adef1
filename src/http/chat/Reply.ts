import type { StampedDelta } from "../../app/deltas.js"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import type { Json } from "../../contract/Json.js"
import type { Pending } from "../../contract/RunOutcome.js"
import type { ToolResult } from "../../contract/Tool.js"
import type { Call, Ending, Writer } from "./Protocol.js"
import { clientIdOf } from "./spoken.js"
import { Text } from "./Text.js"
import { type Ask, REASONS } from "./userPending.js"

type AboutCall = Exclude<Pending, { readonly kind: "deferred_model" }>

export const callIdOf = (runId: string, { callId, child }: Pick<AboutCall, "callId" | "child">): string =>
  `${child?.runId ?? runId}:${callId}`

const callsAmong = (pending: ReadonlyArray<Pending>): Array<AboutCall> =>
  pending.filter((entry) => entry.kind !== "deferred_model")

/** The calls that an event brings up, by the ids that a client knows. */
export const callIdsIn = ({ runId, kind, data }: AgentEvent): Array<string> => {
  if (kind === "child.waiting") return callsAmong(data.pending).map((entry) => callIdOf(data.runId, entry))
  return kind === "tool.proposed" ? [callIdOf(runId, data)] : []
}

const questionOf = (input: Json): string => {
  const { question, choices = [] } = input as { question: string; choices?: ReadonlyArray<string> }
  return [question, ...choices.map((choice) => `- ${choice}`)].join("\n")
}

interface OpenCall extends Call {
  /** Where a subagent's result is recorded. */
  readonly child?: { readonly runId: string; readonly callId: string } | undefined
  hasStarted?: boolean
}

/** Tells a client what a run has said and done, from the events and deltas that its requester may see. */
export class Reply {
  /** Set once the run answers a newer message, whose own request carries the rest. */
  isOvertaken = false
  readonly #calls = new Map<string, OpenCall>()
  readonly #questions = new Set<string>()
  /** Messages that came after this request. */
  readonly #newer = new Set<string>()
  /** Messages that the next step is the first to see. */
  #given: Array<string> = []
  #awaited: string | undefined
  #sequence = -1
  #responses = 0
  #text: Text | undefined
  #hasAnswered = false

  /** `head` is the run's last event when the request came. */
  constructor(
    readonly runId: string,
    readonly writer: Writer,
    readonly head: number
  ) {
    this.#awaited = writer.answering
  }

  get #isWriting(): boolean {
    return this.#awaited === undefined && this.#sequence > this.writer.after
  }

  get #responseId(): string {
    return `${this.runId}:${this.#responses}`
  }

  /** Calls of subagents that the client was asked about. */
  get delegated(): Array<OpenCall> {
    return [...this.#calls.values()].filter(({ id, child }) => child && this.writer.isOpen(id))
  }

  delta({ kind, text, offset }: StampedDelta): void {
    if (kind === "text.delta" && offset === this.#text?.heard) this.#text.say(text)
  }

  event(event: AgentEvent): void {
    const { kind, data, sequence } = event
    if (this.isOvertaken) return
    this.#sequence = sequence
    const call = "callId" in data ? this.#calls.get(callIdOf(this.runId, data)) : undefined
    const clientId = "messageId" in data ? clientIdOf(data.messageId) : undefined
    if (clientId !== undefined && kind !== "message.delivered" && sequence > this.head) this.#newer.add(clientId)
    if (clientId !== undefined && kind !== "message.received") this.#given.push(clientId)
    switch (kind) {
      case "model.started":
        this.#beginStep()
        break
      case "model.completed":
        this.#sayWhole(
          data.output.map((part) => (part.type === "text" || part.type === "refusal" ? part.text : "")).join("")
        )
        break
      case "run.completed":
        if (!this.#hasAnswered)
          this.#sayWhole(typeof data.output === "string" ? data.output : JSON.stringify(data.output))
        break
      case "tool.proposed":
      case "approval.requested":
        this.#note(data)
        break
      case "child.waiting":
        for (const entry of callsAmong(data.pending)) {
          const noted = this.#note(entry, entry.child?.runId ?? data.runId)
          if (entry.kind === "question") this.#ask(entry.id, noted)
        }
        break
      case "wait.opened":
        if (call && data.kind === "question") this.#ask(data.pendingId, call)
        break
      case "tool.started":
        if (call) call.hasStarted = true
        if (call && this.#isWriting && call.tool !== "ask_user") this.writer.call(call)
        break
      case "tool.inherited":
      case "tool.completed":
        if (call && data.result) this.finish(call, data.result)
        break
      default:
        break
    }
  }

  #beginStep(): void {
    const given = this.#given.splice(0)
    const latest = given.at(-1)
    if (this.#awaited !== undefined && given.includes(this.#awaited)) this.#awaited = undefined
    if (latest !== undefined) {
      this.#text?.abandon()
      this.#text = undefined
      this.isOvertaken = this.#awaited === undefined && this.#newer.has(latest)
      if (this.#isWriting && !this.isOvertaken) this.writer.turn(latest)
    }
    if (this.#isWriting && !this.isOvertaken)
      this.#text ??= new Text(this.writer, `${this.runId}:${this.#responses + 1}`)
    if (this.#text) this.#text.heard = 0
  }

  #endText(whole?: string): void {
    this.#text?.end(whole)
    this.#text = undefined
  }

  #sayWhole(text: string): void {
    this.#responses++
    this.#hasAnswered = text !== ""
    if (this.#isWriting) this.#text ??= new Text(this.writer, this.#responseId)
    this.#endText(text)
  }

  #note({ callId, tool, input }: Pick<AboutCall, "callId" | "tool" | "input">, childId?: string): OpenCall {
    const id = callIdOf(childId ?? this.runId, { callId })
    const child = childId === undefined ? undefined : { runId: childId, callId }
    const call = { responseId: this.#responseId, ...this.#calls.get(id), id, tool, input, child }
    this.#calls.set(id, call)
    return call
  }

  /** As text, so that a page which shows no tools still shows the question. */
  #ask(pendingId: string, call: Call, text = questionOf(call.input)): void {
    const isNew = !this.#questions.has(pendingId) && this.#sequence > this.writer.after
    this.#questions.add(pendingId)
    if (isNew) new Text(this.writer, call.responseId, `${this.runId}:${pendingId}`).end(text)
  }

  finish(call: Call, result: ToolResult): void {
    this.#calls.delete(call.id)
    if (this.#isWriting || this.writer.isOpen(call.id)) this.writer.result(call, result)
  }

  /** `pending` is all that the run waits for, and `asks` those of them that the user can answer. */
  end(ending: Omit<Ending, "asks">, pending: ReadonlyArray<Pending> = [], asks: ReadonlyArray<Ask> = []): void {
    this.#endText()
    const asked = asks.map((entry) => ({ entry, call: this.#note(entry, entry.child?.runId) }))
    for (const { entry, call } of asked) {
      if (entry.kind !== "question" || entry.reason === entry.question) continue
      this.#ask(`${entry.id}:${this.#sequence}`, call, `${REASONS.unfit}. ${questionOf(call.input)}`)
    }
    const others = new Set(
      callsAmong(pending.filter(({ id }) => asks.every((ask) => ask.id !== id))).map((entry) =>
        callIdOf(this.runId, entry)
      )
    )
    const hasEnded = ending.status !== "running" && ending.status !== "waiting_for_approval"
    for (const call of [...this.#calls.values()]) {
      if (others.has(call.id) && !call.child && this.#isWriting) this.writer.call(call)
      if (!hasEnded || !this.writer.isOpen(call.id)) continue
      const isUnknown = call.hasStarted || others.has(call.id)
      this.finish(
        call,
        isUnknown
          ? { status: "uncertain", reason: REASONS.uncertain }
          : { status: "failed", reason: "This was not done" }
      )
    }
    this.writer.end({ ...ending, asks: asked })
  }
}
