import type { Attachment } from "../../../contract/Attachment.js"
import { attachmentsOf, messagesTokens } from "../../../contract/estimate.js"
import type { Reduction } from "../../../contract/HistoryCut.js"
import type { Message } from "../../../contract/Message.js"
import type { EarlierRun } from "./EarlierRun.js"
import { asTurn, withheldNotice } from "./notices.js"
import { shortened, withEndRepaired, withoutAttachments } from "./shorten.js"
import { boundWrites, type Write } from "./writes.js"

const MAX_WITHHELD_WRITE_TOKENS = 4_000

interface Source {
  readonly run: EarlierRun
  readonly refused: boolean
  readonly writes: ReadonlyArray<Write>
  readonly maxWrites: number
  readonly reduction: Reduction | undefined
}

/** An earlier run as a prompt shows it. */
export interface Turn extends Source {
  readonly cutOff: boolean
  readonly messages: ReadonlyArray<Message>
  readonly tokens: number
  readonly attachments: ReadonlyArray<Attachment>
}

export const attachmentsIn = (messages: ReadonlyArray<Message>): Array<Attachment> =>
  messages.flatMap((message) =>
    message.role === "user" || message.role === "tool" ? message.content.flatMap(attachmentsOf) : []
  )

const show = (source: Source): Turn => {
  const { run, refused, writes, maxWrites, reduction } = source
  const repaired = refused || run.replaced ? undefined : withEndRepaired(run.transcript)
  let messages = repaired ?? run.transcript
  if (run.replaced && writes.length === 0) messages = []
  else if (run.replaced || refused || reduction?.withheld) {
    const listed = boundWrites(writes, maxWrites, MAX_WITHHELD_WRITE_TOKENS)
    const why = run.replaced ? "replaced" : refused ? "refused" : "long"
    messages = asTurn(withheldNotice(why, listed, writes.length - listed.length))
  } else if (reduction) {
    const { maxCharacters } = reduction
    if (maxCharacters !== undefined) messages = messages.flatMap((message) => shortened(message, maxCharacters))
    if (reduction.withoutAttachments) messages = messages.map(withoutAttachments)
  }
  const cutOff = repaired !== undefined
  const tokens = messages === run.transcript ? run.tokens : messagesTokens(messages)
  const attachments = attachmentsIn(messages)
  return { run, refused, writes, maxWrites, reduction, cutOff, messages, tokens, attachments }
}

export const reduce = (turn: Turn, change: Omit<Reduction, "runId">): Turn =>
  show({ ...turn, reduction: { runId: turn.run.runId, ...turn.reduction, ...change } })

export const bare = (turn: Turn): Turn =>
  turn.attachments.length > 0 ? reduce(turn, { withoutAttachments: true }) : turn

const wasRefused = ({ ending }: EarlierRun): boolean => ending === "refused" || ending === "invalid"

/** Its very first prompt failed, so the cause may lie in the runs before it. */
export const failedAtOnce = (run: EarlierRun): boolean =>
  !run.answered && (wasRefused(run) || run.ending === "unexplained")

/**
 * A refused, guarded or replaced run is shown by its writes alone. A first prompt that fails also casts doubt on
 * whatever no model has yet taken: the unfinished runs just before it, then the results of their writes, and then the
 * inputs.
 */
export const turnsOf = (
  runs: ReadonlyArray<EarlierRun>,
  reduced: ReadonlyArray<Reduction>,
  maxWrites: number
): Array<Turn> => {
  const reductions = new Map(reduced.map((reduction) => [reduction.runId, reduction]))
  const turns: Array<Turn> = []
  let doubts = 0
  for (const run of runs.toReversed()) {
    if (run.ending === "succeeded") doubts = 0
    const level = wasRefused(run) ? doubts : doubts - 1
    const hidden = level > 1 ? "input and result" : "result"
    const writes = level > 0 ? run.writes.map((write): Write => ({ ...write, hidden })) : run.writes
    const refused = level >= 0 || run.ending === "guarded"
    turns.push(show({ run, refused, writes, maxWrites, reduction: reductions.get(run.runId) }))
    if (run.answered) doubts = 0
    else if (failedAtOnce(run)) doubts++
  }
  return turns.reverse()
}
