import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Principal } from "../../app/Authenticator.js"
import { Dispatcher, type StartError } from "../../app/dispatcher/Dispatcher.js"
import type { Attachment } from "../../contract/Attachment.js"
import { type AnswerError, InvalidRequest, RunConflict, SessionBusy } from "../../contract/errors.js"
import { isFinalStatus, type RunKey } from "../../contract/Identity.js"
import { Harness } from "../../harness/Service.js"
import { digest } from "../../lifecycle/digest.js"
import { type RunRow, RunStore } from "../../store/RunStore.js"
import type { Journals } from "../Journals.js"
import type { Answer, Said, UserMessage } from "./Protocol.js"
import { callIdOf } from "./Reply.js"
import { BETWEEN_MESSAGES, labelsOf, marked, type Spoken, spokenIn } from "./spoken.js"
import { type Ask, isFor } from "./userPending.js"

export const CHAT_RUN_PREFIX = "chat."

/** A message that went to a run in progress is known again for this many runs. One that began a run always is. */
const RUNS_REMEMBERED = 8

/** A run can end, or another process start one, between a look at the chat and the append. */
const TRIES = 4

interface Turn extends Said {
  readonly user: Principal
  readonly agent: string
  /** Called before a run is set going, so that none of its deltas is missed. */
  readonly listen: (key: RunKey) => Effect.Effect<void, never, Scope.Scope>
}

/** Acts on what a client said, and gives the run whose reply it is to get. Nothing, if the chat has none. */
type TakeTurn = (turn: Turn) => Effect.Effect<RunKey | undefined, StartError | AnswerError, Scope.Scope>

const keyOf = ({ tenantId, runId }: RunKey): RunKey => ({ tenantId, runId })

const runIdOf = ({ user, chatId }: Turn, messageId: string, replaces?: string): string =>
  CHAT_RUN_PREFIX + digest(user.tenantId, user.actorId, chatId, messageId, replaces ?? null)

const busy = ({ chatId }: Turn, why: string): SessionBusy =>
  new SessionBusy({ sessionId: chatId, message: `The chat's last turn has not ended, ${why}` })

export const makeTakeTurn = Effect.fnUntraced(function* (
  journals: Journals
): Effect.fn.Return<TakeTurn, never, Harness | Dispatcher | RunStore> {
  const [harness, dispatcher, store] = [yield* Harness, yield* Dispatcher, yield* RunStore]

  const asksOf = Effect.fnUntraced(function* ({ user }: Turn, row: RunRow) {
    if (row.pending === 0 || isFinalStatus(row.status)) return []
    return (yield* journals.snapshot(keyOf(row))).pending.filter(isFor(user, yield* Clock.currentTimeMillis))
  })

  const give = (
    { actorId, roles }: Principal,
    run: RunKey,
    entry: Ask,
    answer: Answer
  ): Effect.Effect<unknown, AnswerError> | false => {
    const about = { ...keyOf(run), actorId, roles, pendingId: entry.id }
    if (entry.kind === "question") return "output" in answer && harness.answer({ ...about, output: answer.output })
    if (!("approved" in answer)) return false
    return harness.decide({ ...about, verdict: answer.approved ? "approve" : "reject", reason: answer.reason })
  }

  /** An answer to anything that this user is not being asked is passed over, and leaves no trace. */
  const giveAnswers = Effect.fnUntraced(function* (turn: Turn, row: RunRow, answers: ReadonlyArray<Answer>) {
    for (const entry of answers.length > 0 ? yield* asksOf(turn, row) : []) {
      const isTo = ({ to }: Answer) =>
        to === entry.id || (entry.kind === "question" && to === callIdOf(row.runId, entry))
      const answer = answers.findLast(isTo)
      const given = answer && give(turn.user, row, entry, answer)
      if (!given) continue
      // Someone else was quicker, or it has expired. The reply shows what came of it.
      yield* Effect.catchTag(given, "DecisionRefused", () => Effect.void)
      yield* dispatcher.wake(keyOf(row))
    }
  })

  const start = Effect.fnUntraced(function* (
    turn: Turn,
    { id, text, attachments }: UserMessage,
    instead?: { readonly runId: string; readonly earlier: ReadonlyArray<string> }
  ) {
    const { tenantId, actorId, roles } = turn.user
    const key = { tenantId, runId: runIdOf(turn, id, instead?.runId) }
    const task = [...(instead?.earlier ?? []), text].join(BETWEEN_MESSAGES)
    yield* turn.listen(key)
    yield* dispatcher.start({
      agent: turn.agent,
      request: {
        ...key,
        actorId,
        roles,
        task,
        attachments: attachments.length > 0 ? attachments : undefined,
        sessionId: turn.chatId,
        vouches: true,
        replaces: instead?.runId,
        metadata: labelsOf(id, task.length - text.length)
      }
    })
    return key
  })

  const addTo = Effect.fnUntraced(function* (turn: Turn, row: RunRow, { id, text, attachments }: UserMessage) {
    if (row.agent !== turn.agent) return yield* busy(turn, "and is another agent's")
    if (attachments.length > 0) return yield* busy(turn, "and until then only text can be sent")
    const about = { ...keyOf(row), actorId: turn.user.actorId, messageId: marked(id) }
    const question = (yield* asksOf(turn, row)).find(({ kind }) => kind === "question")
    yield* question
      ? harness.answer({ ...about, pendingId: question.id, output: text })
      : harness.send({ ...about, text })
    yield* dispatcher.wake(keyOf(row))
    return keyOf(row)
  })

  /** The run that has had this message, unless it has ended without giving it to the model. */
  const findRun = Effect.fnUntraced(function* (turn: Turn, likely: ReadonlyArray<RunRow>, messageId: string) {
    const first = yield* journals.row({ tenantId: turn.user.tenantId, runId: runIdOf(turn, messageId) }).pipe(
      Effect.map((row) => [row]),
      Effect.catchTag("RunNotFound", () => Effect.succeed([]))
    )
    for (const row of [...likely, ...first]) {
      const { runId } = row
      if (row.actorId !== turn.user.actorId || row.sessionId !== turn.chatId || row.agent !== turn.agent)
        return yield* new RunConflict({ runId, message: "This message has been sent to another agent" })
      const events = yield* journals.events(keyOf(row))
      const spoken = spokenIn(events)
      const place = spoken.findIndex(({ clientId }) => clientId === messageId)
      const [started, said] = [events[0], spoken[place]]
      if (started?.kind !== "run.started" || !said || (isFinalStatus(row.status) && !said.isDelivered)) continue
      return { row, request: started.data.request, said, earlier: spoken.slice(0, place) }
    }
    return undefined
  })

  /** The new run takes the place of the whole run, so it is given all that the user said in it. */
  const redo = Effect.fnUntraced(function* (
    turn: Turn,
    row: RunRow,
    message: UserMessage,
    earlier: ReadonlyArray<Spoken>
  ) {
    const key = keyOf(row)
    if (!isFinalStatus(row.status)) {
      yield* harness.cancel({ ...key, actorId: turn.user.actorId, reason: "The turn was asked for again" })
      yield* Stream.runDrain(harness.events({ ...key, after: row.length - 1, follow: true }))
    }
    const texts = earlier.flatMap(({ text, isDelivered }) => (isDelivered ? [text] : []))
    return yield* start(turn, message, { runId: row.runId, earlier: texts })
  })

  const attempt: TakeTurn = Effect.fnUntraced(function* (turn) {
    const { user, chatId, message, answers } = turn
    const { tenantId, actorId } = user
    const limit = message ? RUNS_REMEMBERED : 1
    const mention = JSON.stringify(marked(message?.id ?? ""))
    const { latest, likely } = yield* Effect.map(
      store.loadSession({ tenantId, sessionId: chatId, actorId, limit }),
      (runs) => ({
        latest: runs.at(-1)?.row,
        likely: runs
          .flatMap(({ row, entries }) => (entries.some(({ body }) => body.includes(mention)) ? [row] : []))
          .reverse()
      })
    )
    const open = latest && !isFinalStatus(latest.status) ? latest : undefined
    const known = message && (yield* findRun(turn, likely, message.id))
    if (open?.agent === turn.agent) {
      yield* turn.listen(keyOf(open))
      // A new message answers a question better than what an old part still holds.
      yield* giveAnswers(turn, open, message && !known ? answers.filter((answer) => "approved" in answer) : answers)
    }
    if (!message) return latest?.agent === turn.agent ? keyOf(latest) : undefined
    if (!known) return yield* open ? addTo(turn, open, message) : start(turn, message)

    const { row, request, said, earlier } = known
    const isEdited = turn.again === "edit" && harness.dispatching.redact(message.text) !== said.text
    // Asked for again while the new answer is on its way, it is the same request once more.
    const isRegenerated = turn.again === "regenerate" && !(row.status === "running" && request.replaces)
    if (!isEdited && !isRegenerated) return keyOf(row)
    if (row.runId !== latest?.runId)
      return yield* new InvalidRequest({ message: "Only the chat's last turn can be edited or regenerated" })
    const isFirst = isEdited && earlier.length === 0
    const attachments: ReadonlyArray<Attachment> = isFirst ? message.attachments : (request.attachments ?? [])
    return yield* redo(turn, row, { id: message.id, text: isEdited ? message.text : said.text, attachments }, earlier)
  })

  return (turn) =>
    Effect.retry(attempt(turn), {
      times: TRIES - 1,
      while: ({ _tag }) => _tag === "SessionBusy" || _tag === "DecisionRefused"
    })
})
