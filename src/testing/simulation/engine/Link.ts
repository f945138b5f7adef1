import { isDeepStrictEqual } from "node:util"
import type { AgentEvent, DataOf } from "../../../contract/AgentEvent.js"
import type { RunKey } from "../../../contract/Identity.js"
import type { Json } from "../../../contract/Json.js"
import type { RunOutcome } from "../../../contract/RunOutcome.js"
import { placeOf } from "../../../lifecycle/ids.js"
import { endings } from "../../../lifecycle/lateAnswers.js"
import { callsOf, type FixedScript, labelOf } from "../Plan.js"

type Proposal = DataOf<"tool.proposed">

const isSame = (one: Proposal, other: Proposal): boolean =>
  one.providerCallId === other.providerCallId && one.tool === other.tool && isDeepStrictEqual(one.input, other.input)

/** A yes, from when it is sent: an append that failed may still have committed. */
export interface Vote {
  readonly pendingId: string
  readonly callId: string
  readonly actorId: string
  readonly roles: ReadonlyArray<string>
  /** The input that they said yes to, and for an edit its normal forms, as canonical JSON. */
  readonly inputs: ReadonlySet<string>
  readonly askedAt: number
  /** Present once its process has ended. */
  sentBy?: number
}

/** An answer to a question, or a callback. */
export interface Reply {
  readonly callId: string
  /** As redacted. */
  readonly output: Json
  isAcknowledged: boolean
}

export interface Sent {
  readonly messageId: string
  /** As redacted. */
  readonly text: string
  isAcknowledged: boolean
  /** Whether a model was given it. */
  wasShown: boolean
}

/** What the world saw of one run: of the chain that retries make, or of a subagent. */
export class Link {
  /** What the store has taken. */
  readonly journal: Array<AgentEvent> = []
  /** The numbers of the calls that ran in it. */
  readonly started = new Set<number>()
  /** The calls that it took over from the run before, by its own call ids. */
  readonly carried = new Map<string, Proposal>()
  modelCalls = 0
  /** How long each owner lived, with the lease that it may have left behind. */
  ownedMillis = 0
  readonly callsBefore: number
  readonly stepsBefore: number

  // What people said.
  readonly votes: Array<Vote> = []
  readonly replies: Array<Reply> = []
  readonly messages: Array<Sent> = []

  // What the harness acknowledged.
  readonly answered = new Set<string>()
  readonly published: Array<AgentEvent> = []
  readonly outcomes: Array<RunOutcome<unknown>> = []
  cancelled = false

  constructor(
    readonly key: RunKey,
    readonly script: FixedScript,
    readonly previous?: Link,
    readonly parent?: Link,
    /** The numbers of the calls that lead to it. */
    readonly under: ReadonlyArray<number> = []
  ) {
    this.callsBefore = previous?.callCount ?? 0
    this.stepsBefore = previous?.steps ?? 0
  }

  get hasEnded(): boolean {
    return this.journal.some(({ kind }) => endings.has(kind))
  }

  get root(): Link {
    return this.parent?.root ?? this
  }

  /** The run of the subagent that one of its calls starts. */
  child({ runId, callId }: DataOf<"child.reserved">): Link {
    const number = this.numberOf(callId)
    const { script = [] } = callsOf(this.script)[number - 1] ?? {}
    return new Link({ ...this.key, runId }, script, undefined, this, [...this.under, number])
  }

  labelOf(callId: string): string {
    return labelOf(this.under, this.numberOf(callId))
  }

  /** The runs before it, oldest first. */
  get earlier(): Array<Link> {
    return this.previous ? [...this.previous.earlier, this.previous] : []
  }

  /** How often the model has been called, here and in the runs before. */
  get steps(): number {
    return this.stepsBefore + this.modelCalls
  }

  /** How many calls the model has proposed, here and in the runs before. */
  get callCount(): number {
    return this.callsBefore + this.journal.filter(({ kind }) => kind === "tool.proposed").length - this.carried.size
  }

  /** A successor's call ids start again. The plan's numbers go on, and a call that is taken over keeps its own. */
  numberOf(callId: string): number {
    const origin = this.carried.get(callId)
    if (origin && this.previous) return this.previous.numberOf(origin.callId)
    return this.callsBefore + placeOf(callId) - this.carried.size
  }

  callIn({ data }: AgentEvent): number | undefined {
    return "callId" in data ? this.numberOf(data.callId) : undefined
  }

  /** Finds the calls that a successor's first append takes over. */
  inherit(events: ReadonlyArray<AgentEvent>): void {
    this.carried.clear()
    for (const { kind, data } of events) {
      const origin = kind === "tool.proposed" && this.#originOf(data)
      if (origin) this.carried.set(data.callId, origin)
    }
  }

  /** It goes by the proposal and not by the key, so that a successor which changed a key is found out. */
  #originOf(proposal: Proposal): Proposal | undefined {
    const journal = this.previous?.journal ?? []
    const taken = [...this.carried.values()]
    const doubted = new Set(journal.flatMap(({ kind, data }) => (kind === "tool.uncertain" ? data.callId : [])))
    const lastResponse = journal.findLastIndex(({ kind }) => kind === "model.completed")
    return journal
      .flatMap(({ kind, data }, sequence) =>
        kind === "tool.proposed" && (proposal.nested ? doubted.has(data.callId) : sequence > lastResponse) ? data : []
      )
      .find((old) => !taken.includes(old) && isSame(old, proposal))
  }
}
