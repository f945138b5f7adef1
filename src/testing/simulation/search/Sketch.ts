import type { Answer, Edge, Fault, Plan, PlannedCall, Retry } from "../Plan.js"
import { type Input, type Inputs, jsonOf } from "./Inputs.js"

export type Crash = (call: number, step: number) => Fault

/** Just before and just after an effect, the journal cannot know what has happened. */
export const crashesAtEffect: ReadonlyArray<Crash> = [
  (call) => ({ crash: "before_effect", call }),
  (call) => ({ crash: "after_effect", call })
]

/** A call with all that happens to it, so that taking it out leaves the rest as it was. */
export interface Move {
  readonly inputs: Inputs
  readonly input: Input
  /** Where one of its numbers can be pushed to, and whether it is. */
  readonly edge: Edge | undefined
  readonly isPushed: boolean
  /** Whether it comes in the same response as the call before it. */
  readonly isBeside: boolean
  readonly answer: Omit<Extract<Answer, { readonly verdict: string }>, "call"> | undefined
  readonly crashes: ReadonlyArray<Crash>
  /** The model is down when it is next called, and this is how people go on. */
  readonly outage: Retry | undefined
}

export interface Sketch {
  readonly moves: ReadonlyArray<Move>
  readonly seed: number
}

export const planOf = ({ moves, seed }: Sketch, request: Plan["request"]): Plan => {
  const script: Array<{ readonly calls: Array<PlannedCall> }> = []
  const answers: Array<Answer> = []
  const faults: Array<Fault> = []
  for (const [index, { inputs, input, edge, isPushed, isBeside, answer, crashes, outage }] of moves.entries()) {
    if (!isBeside || index === 0) script.push({ calls: [] })
    script.at(-1)?.calls.push({ name: inputs.tool.name, input: jsonOf(input), ...(isPushed && edge && { edge }) })
    if (answer) answers.push({ call: index + 1, ...answer })
    faults.push(...crashes.map((crash) => crash(index + 1, script.length)))
    if (outage) faults.push({ outage: "model_call", call: index + 1 })
  }
  const retries = moves.flatMap(({ outage }) => outage ?? [])
  return {
    script,
    answers,
    faults,
    ...(retries.length > 0 && { retries }),
    ...(request && { request }),
    ...(seed !== 0 && { seed })
  }
}
