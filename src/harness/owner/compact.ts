import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Compaction, StepsSummary, TurnsSummary } from "../../compaction/contract.js"
import {
  batchesOf,
  clipToTokens,
  passageOf,
  passageTokens,
  type SummaryRequest,
  summaryRequest
} from "../../compaction/request.js"
import type { Written } from "../../compaction/SummaryCall.js"
import { type Sizes, sizesOf } from "../../compaction/sizes.js"
import { stepsToSummarise } from "../../compaction/steps.js"
import { quoted, withStepsSummarised } from "../../compaction/summaries.js"
import { messagesTokens, textTokens } from "../../contract/estimate.js"
import { failed } from "../../plan/endings.js"
import type { Ending } from "../../plan/types.js"
import { redactText } from "../../trust/redaction.js"
import type { Journal } from "../journal/Journal.js"
import { loadBacklog } from "../journal/session/backlog.js"
import type { Room } from "../journal/session/choose.js"
import { historyFrom } from "../journal/session/history.js"
import { writesListed } from "../journal/session/notices.js"
import { detached } from "../journal/session/serverState.js"
import type { View } from "../journal/session/View.js"
import { predecessorsOf, type Read, writesBefore } from "../journal/session/walk.js"
import { boundWrites, writesOf } from "../journal/session/writes.js"
import type { Past, Prompt } from "./opening.js"

const MAX_CALLS = 8

/** The run's provider, as a writer of summaries. */
export interface Summariser {
  readonly write: (request: SummaryRequest) => Written
  readonly record: (entry: Compaction) => void
}

interface Job {
  readonly journal: Journal
  readonly past: Past
  readonly sizes: Sizes
  readonly summariser: Summariser
}

/** Redacted as the journal will have it, since this prompt shows it too. */
const write = ({ journal, sizes, summariser }: Job, request: SummaryRequest): Written =>
  Effect.map(
    summariser.write(request),
    Either.map(({ id, summary }) => ({
      id,
      summary: redactText(journal.env.redact, clipToTokens(summary, sizes.summary))
    }))
  )

/** Brings the summary up to the turns that a view omits. What one run cannot do, or fails to, is left to the next. */
const summariseTurns = Effect.fnUntraced(function* (job: Job, view: View) {
  const { journal, sizes, summariser } = job
  const { started, usage } = journal.state
  const tokens = passageTokens(sizes)
  const { base, turns } = yield* loadBacklog(journal, view, tokens * MAX_CALLS)
  const items = turns.map(({ turn, place }) => ({ run: turn.run, place, passage: passageOf(turn.messages, tokens) }))
  const [first] = items
  if (first === undefined) {
    const copy = base && { ...base, covers: { ...base.covers, omittedRuns: view.omittedRuns } }
    if (copy) summariser.record(copy)
    return copy
  }

  const stepsLeft = (started.budget.maxSteps ?? Number.POSITIVE_INFINITY) - usage.steps
  const batches = batchesOf(items, tokens).slice(0, Math.max(1, Math.min(MAX_CALLS, stepsLeft / 2)))
  let entry: TurnsSummary | undefined = base
  let left = items.length
  for (const batch of batches) {
    const written = yield* write(job, summaryRequest(sizes, entry?.summary, batch))
    if (Either.isLeft(written)) {
      yield* Effect.logWarning("A summary failed, so this prompt leaves out turns that nothing stands in for")
      break
    }
    const last = batch.at(-1) ?? first
    left -= batch.length
    entry = {
      ...written.right,
      covers: {
        what: "turns",
        omittedRuns: Math.max(0, view.omittedRuns - left),
        firstRun: base?.covers.firstRun ?? first.run.runId,
        lastRun: last.run.runId,
        runs: last.place + (base?.covers.runs ?? 1 - first.place),
        extends: entry?.id,
        sources: batch.map(({ run: { runId, hash } }) => ({ runId, hash }))
      }
    }
    summariser.record(entry)
  }
  return entry
})

/** Brings the run's own conversation within `room`. Without its results the model could not go on, so a failure ends it. */
const summariseSteps = Effect.fnUntraced(function* (job: Job, room: number) {
  const { journal, past, sizes, summariser } = job
  const { request, continues } = journal.state.started
  const predecessors = yield* predecessorsOf(journal, continues?.runId)
  // A successor has the same conversation, so it need not pay for that summary again.
  let entry: StepsSummary | undefined = past.stepsSummary ?? predecessors[0]?.stepsSummary
  if (entry && entry !== past.stepsSummary) summariser.record(entry)

  const all = [...writesBefore(predecessors), ...writesOf(past.events)]
  const listed = boundWrites(all, journal.env.limits.maxHistoryWrites, sizes.writes)
  const writes = writesListed(listed, all.length - listed.length, "so far")
  const aim = `The request that was being worked on: ${JSON.stringify(clipToTokens(request.task, sizes.summary))}\n`
  const tokens = passageTokens(sizes, aim)
  const { transcript } = past
  let messages = entry?.covers.messages ?? 0
  const steps = stepsToSummarise(transcript.slice(1 + messages), room - messagesTokens(transcript.slice(0, 1)), sizes)
  const items = steps.map((step) => ({ length: step.length, passage: passageOf(step, tokens) }))
  for (const batch of batchesOf(items, tokens)) {
    const written = yield* write(job, summaryRequest(sizes, entry?.summary, batch, aim))
    if (Either.isLeft(written)) return written.left
    for (const { length } of batch) messages += length
    entry = { ...written.right, covers: { what: "steps", messages, writes } }
    summariser.record(entry)
  }
  return entry === past.stepsSummary ? past.room.own : withStepsSummarised(transcript.map(detached), entry)
})

const tooLarge = (tokens: number, maxTokens: number): Ending =>
  failed({
    _tag: "LimitExceeded",
    limit: "context.maxTokens",
    message: `The instructions, tools, task and notices alone take about ${tokens} tokens, and context.maxTokens is ${maxTokens}`
  })

/** The prompt within `maxTokens`, with summaries in place of what does not fit, or the ending of a run that has none. */
export const compact = (
  journal: Journal,
  past: Past,
  { maxTokens, density }: { readonly maxTokens: number; readonly density: number },
  summariser: Summariser
): Read<Prompt | Ending> =>
  Effect.gen(function* () {
    let { room, loaded } = past
    const least = room.overhead + messagesTokens(past.transcript.slice(0, 1))
    if (least > maxTokens) return tooLarge(least, maxTokens)
    let history = historyFrom(journal, room, loaded)
    const sizes = sizesOf(Math.min(maxTokens, history.window ?? maxTokens), room.overhead, density)
    const job = { journal, past, sizes, summariser }
    const size = ({ own }: Room): number => messagesTokens(history.messages) + messagesTokens(own)

    if (size(room) + (history.unsummarised ? textTokens(quoted("")) + sizes.summary : 0) > sizes.space) {
      const space = sizes.space - (history.messages.length > 0 ? sizes.notice : 0)
      const own = messagesTokens(room.own) > (space * 2) / 3 ? yield* summariseSteps(job, space) : room.own
      if ("kind" in own) return own
      // Half of what is left stays free, so that the prompt's start is the same for many turns.
      room = { ...room, own, context: { tokens: (space - messagesTokens(own)) / 2, writeTokens: sizes.writes } }
      history = historyFrom(journal, room, loaded)
    }
    if (history.unsummarised) {
      loaded = { ...loaded, summary: yield* summariseTurns(job, history.unsummarised) }
      history = historyFrom(journal, room, loaded)
    }
    // A large task comes before the summary, which the next turn has again.
    if (room.overhead + size(room) > maxTokens) history = historyFrom(journal, room, { ...loaded, summary: undefined })
    const tokens = room.overhead + size(room)
    return tokens > maxTokens ? tooLarge(tokens, maxTokens) : { history, overhead: room.overhead, own: room.own }
  })
