import { isDeepStrictEqual } from "node:util"
import type { AgentEvent, DataOf } from "../../../contract/AgentEvent.js"
import type { RunKey } from "../../../contract/Identity.js"
import type { RunOutcome } from "../../../contract/RunOutcome.js"
import { placeOf } from "../../../lifecycle/ids.js"

type Proposal = DataOf<"tool.proposed">

const isSame = (one: Proposal, other: Proposal): boolean =>
  one.providerCallId === other.providerCallId && one.tool === other.tool && isDeepStrictEqual(one.input, other.input)

/** What the world saw of one run, in the chain that retries make. */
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

  // What the harness acknowledged.
  readonly answered = new Set<string>()
  readonly published: Array<AgentEvent> = []
  readonly outcomes: Array<RunOutcome<unknown>> = []
  cancelled = false

  constructor(
    readonly key: RunKey,
    readonly previous?: Link
  ) {
    this.callsBefore = previous?.callCount ?? 0
    this.stepsBefore = previous?.steps ?? 0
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
