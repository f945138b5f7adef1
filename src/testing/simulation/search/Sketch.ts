import { subagentOf } from "../../../teams/team.js"
import { type Answer, type Edge, type Fault, labelOf, type Plan, type PlannedCall, type Retry } from "../Plan.js"
import { type Input, type Inputs, jsonOf } from "./Inputs.js"
import { handoffsFrom, type Member, type Site, type Stop, targetOf } from "./sites.js"

/** Where a call stands in a plan. */
export interface Place {
  readonly under?: ReadonlyArray<number> | undefined
  readonly call: number
  readonly step: number
}

export type Crash = (place: Place) => Fault

const atCall = ({ under, call }: Place): Omit<Place, "step"> => ({ ...(under && { under }), call })

/** Just before and just after an effect, the journal cannot know what has happened. */
export const crashesAtEffect: ReadonlyArray<Crash> = [
  (place) => ({ crash: "before_effect", ...atCall(place) }),
  (place) => ({ crash: "after_effect", ...atCall(place) })
]

type Unplaced<A> = A extends unknown ? Omit<A, "under" | "call"> : never

/** A call with all that happens to it, so that taking it out leaves the rest as it was. */
export interface Move {
  readonly site: Site
  readonly inputs: Inputs
  readonly input: Input
  /** Where one of its numbers can be pushed to, and whether it is. */
  readonly edge: Edge | undefined
  readonly isPushed: boolean
  /** Whether it comes in the same response as the call before it. */
  readonly isBeside: boolean
  /** Whether it gets a subagent of its own, where it could follow the call before it in one. */
  readonly isApart: boolean
  readonly answers: ReadonlyArray<Unplaced<Answer>>
  readonly faults: ReadonlyArray<Crash>
  /** The model is down when it is next called, and this is how people go on. */
  readonly outage: Retry | undefined
}

export interface Sketch {
  readonly moves: ReadonlyArray<Move>
  readonly seed: number
}

const TASK = { task: "Do your part." }

/** The script of one run, as it is written. */
class Writer {
  readonly script: Array<{ readonly calls: Array<PlannedCall> }> = []
  #calls = 0
  #mustBreak = true
  /** The subagent of the latest call, if that calls one. */
  #latest: { readonly stop: Stop; readonly writer: Writer } | undefined

  constructor(
    public holder: Member,
    readonly under?: ReadonlyArray<number>
  ) {}

  /** Hands the run over first, if another agent has the tool. */
  propose(stop: Stop, call: Omit<PlannedCall, "name">, isBeside: boolean): Place {
    const route = stop.holder === this.holder ? [] : (handoffsFrom(this.holder).get(stop.holder) ?? [])
    for (const handoff of route) this.propose(handoff, {}, isBeside)
    if (!isBeside || this.#mustBreak) this.script.push({ calls: [] })
    this.script.at(-1)?.calls.push({ name: stop.tool.name, ...call })
    const target = stop.holder === this.holder ? targetOf(stop) : undefined
    this.holder = target ?? this.holder
    this.#mustBreak = target !== undefined
    this.#latest = undefined
    return { under: this.under, call: ++this.#calls, step: this.script.length }
  }

  delegate(stop: Stop, { isBeside, isApart }: Move): Writer {
    if (this.#latest?.stop.tool === stop.tool && !isApart) return this.#latest.writer
    const under = [...(this.under ?? [])]
    const writer = new Writer(subagentOf(stop.tool) ?? stop.holder, under)
    under.push(this.propose(stop, { input: TASK, script: writer.script }, isBeside).call)
    this.#latest = { stop, writer }
    return writer
  }
}

/** The plan, and the label of each move's call in it. */
export const planOf = (
  root: Member,
  { moves, seed }: Sketch,
  request: Plan["request"]
): { readonly plan: Plan; readonly labels: ReadonlyArray<string> } => {
  const top = new Writer(root)
  const answers: Array<Answer> = []
  const faults: Array<Fault> = []
  const labels = moves.map((move) => {
    const { site, input, edge, isPushed, isBeside, outage } = move
    const writer = site.via.reduce((above, stop) => above.delegate(stop, move), top)
    const place = writer.propose(site, { input: jsonOf(input), ...(isPushed && edge && { edge }) }, isBeside)
    answers.push(...move.answers.map((answer) => ({ ...atCall(place), ...answer })))
    faults.push(...move.faults.map((fault) => fault(place)))
    if (outage) faults.push({ outage: "model_call", ...atCall(place) })
    return labelOf(place.under, place.call)
  })
  const retries = moves.flatMap(({ outage }) => outage ?? [])
  const plan = {
    script: top.script,
    answers,
    faults,
    ...(retries.length > 0 && { retries }),
    ...(request && { request }),
    ...(seed !== 0 && { seed })
  }
  return { plan, labels }
}
