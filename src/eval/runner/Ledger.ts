import type { RunUsage } from "../../contract/Usage.js"
import { dollars } from "../../display/figures.js"
import type { State, Step } from "../../lifecycle/State.js"
import { sum, wholeCost } from "../Run.js"

// Some servers refuse a smaller cap.
const MIN_OUTPUT_TOKENS = 16

/** What a whole evaluation has spent, and what its calls in flight may spend. */
export class Ledger {
  readonly cap: number | undefined
  /** How many trials can be under way at once. */
  private readonly lanes: () => number
  private readonly costs = new Map<string, number>()
  private reserved: Array<{ readonly runId: string; readonly step: number; readonly usd: number }> = []
  private total = 0
  private unpriced = false
  private exhausted = false

  constructor(cap: number | undefined, lanes: () => number) {
    this.cap = cap
    this.lanes = lanes
  }

  /** `usage` is all that the run has used so far, and `open` its calls that have no answer yet. */
  record(runId: string, usage: RunUsage, open: State["steps"]): void {
    if (wholeCost(usage) === undefined) this.unpriced = true
    const cost = (usage.costUsd ?? 0) + usage.unanswered.costUsd
    this.total += cost - (this.costs.get(runId) ?? 0)
    this.costs.set(runId, cost)
    this.reserved = this.reserved.filter((call) => call.runId !== runId || open.some(({ step }) => step === call.step))
  }

  /**
   * Sets money aside for a call, and gives the output cap that it buys, or nothing if the call does not fit. Each lane
   * gets an equal share, since a call that waited for another would have a false latency.
   */
  reserve(runId: string, { step, estimate, maxOutputTokens = 0 }: Step): number | undefined {
    const { costUsd: prompt = 0, maxCostUsd = prompt } = estimate
    const left = (this.cap ?? Number.POSITIVE_INFINITY) - this.total - sum(this.reserved.map(({ usd }) => usd)) - prompt
    const wanted = maxCostUsd - prompt
    const granted = Math.min(wanted, left / Math.max(1, this.lanes() - this.reserved.length))
    const tokens = granted === wanted ? maxOutputTokens : Math.floor((maxOutputTokens * granted) / wanted)
    if (this.refusal || tokens < Math.min(maxOutputTokens, MIN_OUTPUT_TOKENS)) return undefined
    this.reserved.push({ runId, step, usd: prompt + granted })
    return tokens
  }

  /** A trial has met the cap, so the evaluation cannot be whole, and nothing more is spent on it. */
  exhaust(): string {
    this.exhausted = true
    return this.refusal ?? ""
  }

  get spentUsd(): number | undefined {
    return this.unpriced ? undefined : this.total
  }

  /** Why nothing more may be spent, once that is so. */
  get refusal(): string | undefined {
    if (this.cap === undefined) return undefined
    if (this.unpriced) return "A model with no known price was called, so the cost cap cannot be held"
    return this.exhausted || this.total >= this.cap ? `The cost cap of ${dollars(this.cap)} was reached` : undefined
  }
}
