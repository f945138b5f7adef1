import type { TurnsSummary } from "../../../compaction/contract.js"
import { attachmentBytes } from "../../../contract/estimate.js"
import type { Selection } from "../../../contract/HistoryCut.js"
import { bare, reduce, type Turn } from "./Turn.js"
import { boundWrites, idsOf, type Write } from "./writes.js"

const MIN_CHARACTERS = 500
// Messages takes 100 images in a request, and the run may add its own.
const MAX_ATTACHMENTS = 80
// Kept runs are read at every turn, with all that the prompt leaves out of them.
const MAX_STORED_LENGTH = 64 * 1024 * 1024

/** A `Selection` with what its ids stand for. */
export interface View extends Pick<Selection, "omittedRuns" | "lastOmitted" | "unlistedWrites" | "learnt"> {
  readonly summary: TurnsSummary | undefined
  readonly turns: ReadonlyArray<Turn>
  readonly writes: ReadonlyArray<Write>
}

export interface Bounds {
  readonly tokens: number
  readonly attachmentBytes: number
  readonly runs: number
  readonly writes: number
  readonly writeTokens: number
}

export const selectionOf = (view: View): Selection => ({
  omittedRuns: view.omittedRuns,
  lastOmitted: view.lastOmitted,
  summary: view.omittedRuns > 0 ? view.summary?.id : undefined,
  keptRuns: view.turns.length,
  reduced: view.turns.flatMap(({ reduction }) => reduction ?? []),
  writes: idsOf(view.writes),
  unlistedWrites: view.unlistedWrites,
  learnt: view.learnt
})

export const tokensOf = (turns: ReadonlyArray<Turn>): number => turns.reduce((sum, { tokens }) => sum + tokens, 0)

const shareOf = (amount: number, limit: number): number => (amount === 0 ? 0 : Math.min(2, amount / limit))

/**
 * How many of the oldest must go for the shares to add up to 1 at most. Whenever one more passes that, half is freed,
 * so the answer stays the same for many turns.
 */
const surplusOf = (shares: ReadonlyArray<number>): number => {
  let first = 0
  let total = 0
  for (const [index, share] of shares.entries()) {
    total += share
    if (total <= 1) continue
    const last = share > 1 ? index + 1 : index
    while (first < last && total > 0.5) total -= shares[first++] ?? 0
  }
  return first
}

/** Gives up the least that brings one turn within `tokens`: the ends of long parts, attachments, or all but writes. */
export const shrink = (turn: Turn, tokens: number): Turn => {
  let best = turn
  const keepIfSmaller = (candidate: Turn): void => {
    if (candidate.tokens < best.tokens) best = candidate
  }
  const shorten = (): void => {
    let length = Math.min(tokens * 3, best.reduction?.maxCharacters ?? Number.POSITIVE_INFINITY)
    for (; best.tokens > tokens; length /= 2) {
      keepIfSmaller(reduce(best, { maxCharacters: Math.max(MIN_CHARACTERS, Math.floor(length)) }))
      if (length <= MIN_CHARACTERS) return
    }
  }
  shorten()
  if (best.tokens > tokens && turn.attachments.length > 0) {
    best = bare(turn)
    shorten()
  }
  if (best.tokens > tokens * 2) keepIfSmaller(reduce(turn, { withheld: true }))
  return best
}

const fitAttachments = (turns: ReadonlyArray<Turn>, limit: number): Array<Turn> => {
  const share = ({ attachments }: Turn): number =>
    Math.max(shareOf(attachmentBytes(attachments), limit), attachments.length / MAX_ATTACHMENTS)
  const eachFits = turns.map((turn) => (share(turn) > 1 ? bare(turn) : turn))
  const surplus = surplusOf(eachFits.map(share))
  return eachFits.map((turn, index) => (index < surplus ? bare(turn) : turn))
}

/** The view within these bounds. One that is within them already does not change. */
export const within = (view: View, bounds: Bounds): View => {
  const { tokens } = bounds
  let turns = fitAttachments(view.turns, bounds.attachmentBytes)
  if (tokensOf(turns) > tokens)
    turns = turns.map((turn) => (turn.tokens > tokens / 2 ? shrink(turn, tokens / 4) : turn))
  const surplus = Math.max(
    surplusOf(turns.map((turn) => shareOf(turn.tokens, tokens))),
    surplusOf(turns.map(({ run }) => Math.min(1 / 8, run.storedLength / MAX_STORED_LENGTH))),
    Math.ceil(turns.length - bounds.runs)
  )
  const omitted = turns.slice(0, surplus)
  const all = [...view.writes, ...omitted.flatMap((turn) => turn.writes)]
  const writes = boundWrites(all, bounds.writes, bounds.writeTokens)
  return {
    omittedRuns: view.omittedRuns + surplus,
    lastOmitted: omitted.at(-1)?.run.runId ?? view.lastOmitted,
    summary: view.summary,
    turns: turns.slice(surplus),
    writes,
    unlistedWrites: view.unlistedWrites + all.length - writes.length,
    learnt: view.learnt
  }
}
