import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Principal } from "../../app/Authenticator.js"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import type { ReadError } from "../../contract/errors.js"
import type { RunKey } from "../../contract/Identity.js"
import type { RunOutcome } from "../../contract/RunOutcome.js"
import { endings } from "../../lifecycle/lateAnswers.js"
import { expiryOf } from "../../lifecycle/pending.js"
import { type Feed, isDelta } from "../Feed.js"
import type { Journals } from "../Journals.js"
import { bytesOf, frame } from "../sse.js"
import type { Ending, Exchange } from "./Protocol.js"
import { Reply } from "./Reply.js"
import { clientIdOf } from "./spoken.js"
import { type Ask, isFor, pendingForUser } from "./userPending.js"
import { failureForUser, makeUserView } from "./userView.js"

interface Following {
  readonly user: Principal
  readonly key: RunKey
  readonly feed: Feed
  readonly writer: Exchange["writer"]
  /** If the run waits for someone else, the reply waits with it. */
  readonly wait: boolean
}

export const chatFrame = (message: object | string): string =>
  typeof message === "string" ? `data: ${message}\n\n` : frame("message", message)

const errorOf = (outcome: RunOutcome): string | undefined => {
  if (outcome.status === "failed") return failureForUser(outcome.error).message
  return outcome.status === "limited" ? "The assistant has reached one of its limits" : undefined
}

const endingOf = (outcome: RunOutcome): Omit<Ending, "asks"> => {
  const { status, undelivered = [] } = outcome
  const lost = undelivered.filter(({ stopped }) => status !== "waiting_for_approval" || stopped !== undefined)
  return { status, error: errorOf(outcome), undelivered: lost.flatMap(({ messageId }) => clientIdOf(messageId) ?? []) }
}

/** Gives an Effect for the next frames of a run's reply, which gives nothing once the run has ended or waits. */
export const followReply = Effect.fnUntraced(function* (
  journals: Journals,
  { user, key, feed, writer, wait }: Following
): Effect.fn.Return<Effect.Effect<ReadonlyArray<Uint8Array> | undefined, ReadError>, ReadError> {
  const recorded = [yield* journals.events(key)]
  const frames: Array<string> = []
  const emit = (message: object | string): unknown => frames.push(chatFrame(message))
  const reply = new Reply(key.runId, writer(key.runId, recorded[0] ?? [], emit), (recorded[0]?.length ?? 0) - 1)
  const view = makeUserView(user)
  let [position, isResting, isOver, mayWait] = [-1, false, false, wait]

  const take = (event: AgentEvent): void => {
    position = event.sequence
    if (event.kind === "run.paused" || endings.has(event.kind)) isResting = true
    if (event.kind === "run.resumed") isResting = false
    if (!isResting && position >= reply.head) mayWait = false
    for (const shown of view(event)) reply.event(shown)
  }

  const advance = Effect.map(
    feed.follow(-1, (after) => {
      const first = recorded.pop()
      return first ? Effect.succeed(first) : journals.next(key, after)
    }),
    (items) => {
      for (const item of items) isDelta(item) ? reply.delta(item) : take(item)
    }
  )

  const finishDelegated = Effect.gen(function* () {
    for (const { child, ...call } of reply.delegated) {
      const events = child ? yield* journals.events({ ...key, runId: child.runId }) : []
      for (const { kind, data } of events.flatMap(makeUserView(user))) {
        if (kind === "tool.completed" && data.callId === child?.callId) reply.finish(call, data.result)
      }
    }
  })

  /** Ends the reply, unless the run has gone on or is about to. */
  const endIfResting = Effect.gen(function* () {
    const { outcome, head, stalled, pending: all } = yield* journals.snapshotSince(key, position)
    if (outcome === undefined || head.sequence > position) return false
    const now = yield* Clock.currentTimeMillis
    const pending = all.filter((entry) => expiryOf(entry) > now)
    const asks = outcome.status === "waiting_for_approval" ? pending.filter(isFor(user, now)) : []
    const goesOn = mayWait ? asks.length === 0 : pending.length === 0 && stalled === undefined
    if (outcome.status === "waiting_for_approval" && goesOn) return false
    yield* finishDelegated
    reply.end(
      endingOf(outcome),
      pending,
      asks.map((entry) => pendingForUser(user, entry) as Ask)
    )
    return true
  })

  return Effect.gen(function* () {
    if (isOver) return undefined
    yield* advance
    if (reply.isOvertaken) reply.end({ status: "succeeded", undelivered: [] })
    isOver = reply.isOvertaken || (isResting && (yield* endIfResting))
    // Until then the client keeps its own copy, which says that the run waits.
    return mayWait && !isOver ? [] : [bytesOf(frames.splice(0).join(""))]
  })
})
