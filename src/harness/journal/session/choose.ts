import type { AgentEvent } from "../../../contract/AgentEvent.js"
import { attachmentBytes, messagesTokens, textTokens } from "../../../contract/estimate.js"
import type { Message } from "../../../contract/Message.js"
import type { Journal } from "../Journal.js"
import { firstModelIn } from "./EarlierRun.js"
import { attachmentsIn, bare, failedAtOnce } from "./Turn.js"
import { type Bounds, shrink, tokensOf, type View, within } from "./View.js"
import { lineOf } from "./writes.js"

/** What a history has to fit into. */
export interface Room {
  /** The smallest window among the provider's models, in tokens, where the price list knows it. */
  readonly window: number | undefined
  /** The estimated tokens of the instructions and tools. */
  readonly overhead: number
  /** How many input tokens the run's cost budget would buy, where it has one. */
  readonly affordable?: number | undefined
  /** This run's conversation so far. */
  readonly own: ReadonlyArray<Message>
  /** What the agent's `context` leaves, once a prompt has passed it. */
  readonly context?: Pick<Bounds, "tokens" | "writeTokens"> | undefined
}

/** What one run is shown. */
export interface Choice {
  readonly view: View
  readonly trial?: boolean | undefined
}

// Of the window less the overhead. The rest is for the run's work, its answers and the estimate's error.
const HISTORY_SHARE = 2 / 3
const FIRST_PROMPT_SHARE = 7 / 8
const MIN_WRITE_TOKENS = 512
const OVERFLOWED_TURN_TOKENS = 2_000
const MAX_HALVINGS = 3
const FAILURES_BEFORE_FRESH_START = 6

/** The calls in a row that have just overflowed, each with another history. */
export const overflowsIn = (events: ReadonlyArray<AgentEvent>): number => {
  const nested = new Set<number>()
  let cuts = 0
  let open = false
  for (const { kind, data } of events) {
    if (kind === "model.started" && data.nested) nested.add(data.step)
    else if (kind === "history.cut") {
      if (open) cuts++
      open = false
    } else if (kind === "model.failed" && !nested.has(data.step)) open ||= data.error.reason === "context_length"
    else if (kind === "model.completed" && !nested.has(data.step)) {
      cuts = 0
      open = false
    }
  }
  return open ? cuts + 1 : 0
}

const spaceIn = ({ env }: Journal, room: Room, { learnt, summary }: View): number => {
  const window = Math.min(room.window ?? env.limits.defaultContextWindow, learnt?.window ?? Number.POSITIVE_INFINITY)
  return Math.max(0, window - room.overhead - textTokens(summary?.summary ?? ""))
}

const boundsFor = (journal: Journal, room: Room, view: View): Bounds => {
  const { limits } = journal.env
  const tokens = Math.min(spaceIn(journal, room, view) * HISTORY_SHARE, limits.maxHistoryTokens)
  return {
    tokens,
    attachmentBytes: limits.maxHistoryAttachmentBytes,
    runs: limits.maxSessionRuns,
    writes: limits.maxHistoryWrites,
    writeTokens: Math.max(MIN_WRITE_TOKENS, tokens / 8)
  }
}

/** What the session keeps. This run's own size plays no part, so one large turn costs later ones nothing. */
export const forSession = (journal: Journal, room: Room, view: View): View => {
  // Such a turn is known not to fit, whatever the estimate says.
  const turns = view.turns.map((turn) =>
    turn.run.ending === "overflowed" && !turn.reduction ? shrink(bare(turn), OVERFLOWED_TURN_TOKENS) : turn
  )
  return within({ ...view, turns }, boundsFor(journal, room, view))
}

/** Leaves out the oldest turns, for a summary to stand in for them. */
export const forContext = (journal: Journal, room: Room, view: View): View => {
  if (room.context === undefined) return view
  const { tokens, writeTokens } = room.context
  let runs = 0
  let left = tokens
  for (const turn of view.turns.toReversed()) {
    left -= turn.tokens
    if (left >= 0) runs++
  }
  return within(view, { ...boundsFor(journal, room, view), runs, writeTokens })
}

/** Makes room for the request itself, and tries without whatever may have made the last runs fail. */
export const forFirstPrompt = (journal: Journal, room: Room, view: View): Choice => {
  const { own } = room
  const ownTokens = messagesTokens(own)
  const bounds = boundsFor(journal, room, view)
  const { maxInputTokens, maxTotalTokens } = journal.state.started.budget
  const budget = Math.min(...[maxInputTokens, maxTotalTokens, room.affordable].filter((cap) => cap !== undefined))
  const left = Math.min(
    spaceIn(journal, room, view) * FIRST_PROMPT_SHARE - ownTokens,
    (budget - room.overhead - ownTokens) / 2
  )
  const narrowed = {
    ...bounds,
    tokens: Math.max(0, Math.min(bounds.tokens, left)),
    attachmentBytes: Math.max(0, bounds.attachmentBytes - attachmentBytes(attachmentsIn(own)))
  }

  const { turns } = view
  const failures = turns.length - 1 - turns.findLastIndex(({ run }) => !failedAtOnce(run))
  if (failures > 0 && failures % FAILURES_BEFORE_FRESH_START === 0) {
    return { view: within({ ...view, summary: undefined }, { ...narrowed, runs: 0 }), trial: true }
  }
  // A link expires, or a new model takes no images.
  const last = turns.at(-1)?.run
  const blamesAttachments = failures > 0 && last?.ending === "invalid" && attachmentsIn(last.transcript).length === 0
  if (blamesAttachments && turns.some((turn) => turn.attachments.length > 0)) {
    return { view: within({ ...view, turns: turns.map(bare) }, narrowed), trial: true }
  }
  return { view: within(view, narrowed) }
}

/** A smaller view than the one that has just overflowed, or nothing if none could help. */
export const afterOverflow = (journal: Journal, room: Room, view: View, overflows: number): Choice | undefined => {
  const { own } = room
  const ownTokens = messagesTokens(own)
  if (room.overhead + ownTokens > (room.window ?? Number.POSITIVE_INFINITY)) return undefined
  const { turns, writes } = view
  // Their cost is the least known, so they go first and say nothing about the window.
  if (turns.some((turn) => turn.attachments.length > 0))
    return { view: { ...view, turns: turns.map(bare) }, trial: true }
  if (turns.length === 0) {
    return writes.length === 0 ? undefined : { view: within(view, { ...boundsFor(journal, room, view), writes: 0 }) }
  }

  const shown = tokensOf(turns)
  const failed = shown + ownTokens + textTokens(writes.map(lineOf).join("\n"))
  const window = Math.min(room.overhead + Math.floor(failed * 0.75), view.learnt?.window ?? Number.POSITIVE_INFINITY)
  // A document of this run's may cost any multiple of its estimate.
  const isMeasured = attachmentsIn(own).every(({ type }) => type === "image")
  const wiser = isMeasured ? { ...view, learnt: { window, model: firstModelIn(journal.events) } } : view
  const bounds = boundsFor(journal, room, wiser)
  const tokens = overflows > MAX_HALVINGS ? 0 : Math.min(bounds.tokens, shown / 2 ** overflows)
  return { view: within(wiser, { ...bounds, tokens }), trial: isMeasured && overflows === 1 && ownTokens < shown / 4 }
}
