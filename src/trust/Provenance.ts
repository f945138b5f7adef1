import type { AgentEvent, DataOf } from "../contract/AgentEvent.js"
import type { Origin } from "./contract.js"
import { RunReader } from "./RunReader.js"
import { type Reading, Sightings } from "./Sightings.js"

const MAX_SOURCES = 3

/** Those of each agent that has had the run. Where an agent's were changed during a pause, the old ones are gone. */
const instructionsIn = (events: ReadonlyArray<AgentEvent>): Array<Reading> =>
  events.slice(0, 1).flatMap(({ kind, data: started, runId }) => {
    if (kind !== "run.started") return []
    let agent = started.handedTo ?? started.agent
    const byAgent = new Map([[agent, started.instructions]])
    for (const { kind, data } of events) {
      if (kind === "agent.changed") agent = data.to
      const changed = kind === "run.resumed" || kind === "run.recovered" ? data.definition : undefined
      const instructions = kind === "agent.changed" ? data.instructions : changed?.instructions
      if (instructions !== undefined) byAgent.set(agent, instructions)
    }
    const texts = [...byAgent.values(), started.request.constraints ?? []].flat()
    return [{ source: { kind: "instructions", runId }, texts, vouches: true }]
  })

const mayChangeInstructions = ({ kind }: AgentEvent): boolean =>
  kind === "run.started" || kind === "run.resumed" || kind === "run.recovered" || kind === "agent.changed"

/** No model has read such a task, and what it names is not to be relied on. */
const stopsTask = ({ kind, data }: AgentEvent): boolean =>
  kind === "guard.decided" && data.subject === "task" && data.verdict === "stop"

/** What one run's model may have read, by where it came from. Each event is indexed once, however often it is asked. */
export class Provenance {
  readonly #earlier = new Sightings()
  #instructions = new Sightings()
  #own = new Sightings()
  #reader: RunReader
  #last: AgentEvent | undefined

  constructor(readonly requester: string) {
    this.#reader = new RunReader(requester)
  }

  /** Catches up with the first `length` of the run's own events. */
  follow(events: ReadonlyArray<AgentEvent>, length: number = events.length): void {
    let known = this.#last ? this.#last.sequence + 1 : 0
    // Events that were only staged are dropped when an append conflicts.
    if (this.#last && events[known - 1] !== this.#last) {
      this.#own = new Sightings()
      this.#reader = new RunReader(this.requester)
      known = 0
    }
    const news = events.slice(known, length)
    for (const event of news) {
      const reading = this.#reader.read(event)
      if (reading) this.#own.add(reading)
    }
    this.#last = events[length - 1]
    if (!news.some(mayChangeInstructions)) return
    this.#instructions = new Sightings()
    for (const reading of instructionsIn(events.slice(0, length))) this.#instructions.add(reading)
  }

  /** A run that this one follows, or works for. Only the instructions of the second kind are still in force. */
  include(events: ReadonlyArray<AgentEvent>, relation: "earlier" | "parent"): void {
    if (events.some(stopsTask)) return
    const reader = new RunReader(this.requester)
    const instructions = relation === "parent" ? instructionsIn(events) : []
    for (const reading of [...instructions, ...events.flatMap((event) => reader.read(event) ?? [])]) {
      this.#earlier.add(reading)
    }
  }

  /** Stands in for a run that has been deleted since this one took over from it. */
  includeCopy({ runId, transcript }: NonNullable<DataOf<"run.started">["continues"]>): void {
    for (const reading of this.#reader.readCopy(runId, transcript)) this.#earlier.add(reading)
  }

  originOf(value: string): Pick<Origin, "trusted" | "sources"> {
    const voucher = this.#instructions.voucherOf(value) ?? this.#own.voucherOf(value) ?? this.#earlier.voucherOf(value)
    if (voucher) return { trusted: true, sources: [{ ...voucher }] }
    const mentions = [this.#own, this.#earlier].flatMap((sightings) => sightings.mentionsOf(value, MAX_SOURCES))
    return { trusted: false, sources: mentions.slice(0, MAX_SOURCES).map((source) => ({ ...source })) }
  }
}
