import type { RecordedBudget } from "../../../contract/Budget.js"
import type { World } from "../engine/World.js"
import { type Answered, answeredIn, costPastEstimate, type Stored, sumOf } from "./Stored.js"

const ROUNDING = 1e-9

type Measure = (call: Answered) => number

const input: Measure = ({ tokens }) => tokens.inputTokens
const output: Measure = ({ tokens }) => tokens.outputTokens
const inputPastEstimate: Measure = (call) => Math.max(input(call) - call.asked.estimate.inputTokens, 0)
/** A scripted model reports what its script says, whatever cap it is sent. */
const outputPastCap: Measure = (call) => Math.max(output(call) - (call.asked.maxOutputTokens ?? output(call)), 0)

/** What a call spends of each cap, and how much of that could not be foreseen. */
const caps: ReadonlyArray<readonly [keyof RecordedBudget, Measure, Measure]> = [
  ["maxInputTokens", input, inputPastEstimate],
  ["maxOutputTokens", output, outputPastCap],
  ["maxTotalTokens", (call) => input(call) + output(call), (call) => inputPastEstimate(call) + outputPastCap(call)],
  ["maxCostUsd", ({ costUsd }) => costUsd, costPastEstimate]
]

/** A run and its subagents together keep to its budget, but for the estimate's error on the last prompt of each. */
export const checkTree = (world: World, { link, record }: Stored, runs: ReadonlyArray<Stored>): void => {
  const { budget, usage } = record
  const tree = runs.filter((run) => run.link.root === link)
  const answered = tree.map(answeredIn)
  for (const [cap, spent, unforeseen] of caps) {
    const overshoot = sumOf(answered, (calls) => sumOf(calls.slice(-1), unforeseen))
    const most = (budget[cap] ?? Number.POSITIVE_INFINITY) + overshoot + ROUNDING
    world.demand(sumOf(answered.flat(), spent) <= most, `the run and its subagents have passed ${cap}`)
  }
  const below = tree.filter((run) => run.link.parent)
  if (below.length === 0) return
  // The run's own counts are held to its budget elsewhere, so it is enough that they cover the whole tree.
  const isCharged =
    sumOf(tree, (run) => run.link.modelCalls) <= usage.steps &&
    sumOf(below, (run) => run.link.started.size) <= usage.toolCalls &&
    sumOf(answered.flat(), input) <= usage.inputTokens &&
    sumOf(answered.flat(), output) <= usage.outputTokens
  world.demand(isCharged, "what a subagent spent was not charged to its root")
}
