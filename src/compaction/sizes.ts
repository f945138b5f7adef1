import type { AgentEvent } from "../contract/AgentEvent.js"

const MAX_SUMMARY_TOKENS = 4_000
// Room for one write with an input of full length, where the prompt can spare it.
const WRITE_TOKENS = 256
const NOTICE_TOKENS = 110
// A server's count may hold more than the prompt, such as the pages that a hosted search has read.
const MAX_DENSITY = 2

/** How a prompt's limit is shared out, in estimated tokens. */
export interface Sizes {
  /** For a whole prompt. */
  readonly limit: number
  /** For its messages. */
  readonly space: number
  readonly summary: number
  readonly writes: number
  /** The most that a notice takes, with its summary and writes. */
  readonly notice: number
}

/** `overhead` is the size of the instructions and tools, and `density` the real tokens in each estimated one. */
export const sizesOf = (maxTokens: number, overhead: number, density: number): Sizes => {
  const space = Math.max(maxTokens / density - overhead, (maxTokens - overhead) / (2 * MAX_DENSITY), 0)
  const summary = Math.floor(Math.min(space / 8, MAX_SUMMARY_TOKENS))
  const writes = Math.max(space / 8, Math.min(space / 4, WRITE_TOKENS))
  return { limit: space + overhead, space, summary, writes, notice: summary + writes + NOTICE_TOKENS }
}

export const densityOf = (counted: number, estimated: number): number =>
  Math.min(MAX_DENSITY, Math.max(1, counted / Math.max(1, estimated)))

/** From a run's first prompt, since the estimates of later ones rest on the server's count. */
export const densityIn = (events: ReadonlyArray<AgentEvent>): number | undefined => {
  const estimates = new Map<number, number>()
  for (const { kind, data } of events) {
    if (kind === "model.started" && !data.nested) estimates.set(data.step, data.estimate.inputTokens)
    const estimate = kind === "model.completed" && estimates.get(data.step)
    if (estimate) return densityOf(data.usage.inputTokens, estimate)
  }
  return undefined
}
