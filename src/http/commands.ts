import { randomUUID } from "node:crypto"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Principal } from "../app/Authenticator.js"
import { Dispatcher } from "../app/dispatcher/Dispatcher.js"
import { InvalidRequest } from "../contract/errors.js"
import type { RunKey } from "../contract/Identity.js"
import type { RemoveRequest } from "../contract/Queries.js"
import { runNotFound } from "../harness/journal/Journal.js"
import { Harness } from "../harness/Service.js"
import { permitted } from "./access.js"
import * as Bodies from "./bodies.js"
import { CHAT_RUN_PREFIX } from "./chat/takeTurn.js"
import { concealFromUser, demandChatAgent, refusalForUser } from "./chat/userErrors.js"
import { isFor } from "./chat/userPending.js"
import { Forbidden } from "./errors.js"
import type { Journals } from "./Journals.js"
import { reach, staffOrUser } from "./reach.js"
import { readBody } from "./readBody.js"
import type { Settings } from "./settings.js"
import type { InTurn } from "./turns.js"

const NOT_FOR_USERS = ["constraints", "provider", "sharedSession"] as const

const checkUsersStart = (settings: Settings, body: Bodies.StartBody) =>
  Effect.gen(function* () {
    const field = NOT_FOR_USERS.find((field) => body[field] !== undefined && body[field] !== false)
    if (field) return yield* new Forbidden({ message: `Setting ${field} takes the start permission` })
    if (body.attachments?.some(({ url }) => url !== undefined))
      return yield* new Forbidden({ message: "An attachment by url takes the start permission. Send its data" })
    if (body.runId?.startsWith(CHAT_RUN_PREFIX))
      return yield* new InvalidRequest({ message: `Ids that begin with "${CHAT_RUN_PREFIX}" are the chat routes' own` })
    yield* demandChatAgent(settings, body.agent)
  })

const onBehalf = <A, E, R>(user: Principal | undefined, work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  user ? concealFromUser(work) : work

/** The routes that change a run. */
export const makeCommands = Effect.fnUntraced(function* (settings: Settings, journals: Journals, inTurn: InTurn) {
  const [harness, dispatcher] = [yield* Harness, yield* Dispatcher]

  const answering = <E>(key: RunKey, user: Principal | undefined, answer: Effect.Effect<unknown, E>) =>
    Effect.zipRight(onBehalf(user, inTurn(key, answer)), dispatcher.wake(key))

  /** The caller, if they may approve or this is their own run. */
  const inChargeOf = Effect.fnUntraced(function* (caller: Principal, runId: string, doing: string) {
    const { tenantId, actorId, permissions } = caller
    if (!permissions.includes("approve") && (yield* journals.snapshot({ tenantId, runId })).actorId !== actorId) {
      return yield* new Forbidden({ message: `${doing} someone else's run takes the approve permission` })
    }
    return { tenantId, runId, actorId }
  })

  /** The harness would record the try, and would take a requester's no to anything. */
  const demandAsked = Effect.fnUntraced(function* (user: Principal, key: RunKey, pendingId: string) {
    const entry = (yield* journals.snapshot(key)).pending.find(({ id }) => id === pendingId)
    const hasVoted = entry?.kind === "approval" && entry.votes?.some(({ actorId }) => actorId === user.actorId)
    if (entry && !hasVoted && !isFor(user, yield* Clock.currentTimeMillis)(entry))
      return yield* refusalForUser("self_approval")
  })

  return {
    start: Effect.gen(function* () {
      const { tenantId, actorId, roles, user } = yield* staffOrUser("start")
      const body = yield* readBody(Bodies.StartBody, settings)
      if (user) yield* checkUsersStart(settings, body)
      const { agent, provider, runId = randomUUID(), ...rest } = body
      yield* onBehalf(
        user,
        dispatcher.start({ agent, provider, request: { ...rest, runId, tenantId, actorId, roles } })
      )
      return { runId }
    }),

    decide: Effect.fnUntraced(function* (runId: string) {
      const { key, actorId, roles, user } = yield* reach(journals, runId, "approve")
      const body = yield* readBody(Bodies.DecideBody, settings)
      if (user) yield* demandAsked(user, key, body.pendingId)
      yield* answering(key, user, harness.decide({ ...body, ...key, actorId, roles }))
    }),

    answer: Effect.fnUntraced(function* (runId: string) {
      const { key, actorId, user } = yield* reach(journals, runId, "start")
      const body = yield* readBody(Bodies.AnswerBody, settings)
      yield* answering(key, user, harness.answer({ ...body, ...key, actorId }))
    }),

    send: Effect.fnUntraced(function* (runId: string) {
      const { key, actorId, user } = yield* reach(journals, runId, "start")
      const body = yield* readBody(Bodies.SendBody, settings)
      yield* answering(key, user, harness.send({ ...body, ...key, actorId }))
    }),

    settle: Effect.fnUntraced(function* (runId: string) {
      const { tenantId, actorId, roles } = yield* permitted("approve")
      const [key, body] = [{ tenantId, runId }, yield* readBody(Bodies.SettleBody, settings)]
      yield* answering(key, undefined, harness.settle({ ...body, ...key, actorId, roles }))
    }),

    cancel: Effect.fnUntraced(function* (runId: string) {
      const by = yield* inChargeOf(yield* reach(journals, runId, "start", "approve"), runId, "Cancelling")
      const { status } = yield* inTurn(by, harness.cancel({ ...(yield* readBody(Bodies.CancelBody, settings)), ...by }))
      return { status }
    }),

    remove: Effect.fnUntraced(function* (runId: string, includeOpen: boolean | undefined) {
      const key = { tenantId: (yield* permitted("delete")).tenantId, runId }
      const result = yield* harness.remove({ ...key, includeOpen })
      return result.removed + result.spared > 0 ? result : yield* runNotFound(key)
    }),

    removeAll: Effect.fnUntraced(function* ({ includeOpen, ...filters }: Omit<RemoveRequest, "tenantId">) {
      const { tenantId } = yield* permitted("delete")
      if (Object.keys(filters).length === 0) return yield* new InvalidRequest({ message: "Say which runs to delete" })
      return yield* harness.remove({ ...filters, tenantId, includeOpen })
    }),

    retry: Effect.fnUntraced(function* (runId: string) {
      const by = yield* inChargeOf(yield* permitted("start", "approve"), runId, "Retrying")
      return yield* inTurn(by, dispatcher.retry({ ...(yield* readBody(Bodies.RetryBody, settings)), ...by }))
    }),

    migrate: Effect.fnUntraced(function* (runId: string) {
      const by = yield* inChargeOf(yield* permitted("start", "approve"), runId, "Migrating")
      yield* inTurn(by, dispatcher.migrate({ ...(yield* readBody(Bodies.MigrateBody, settings)), ...by }))
    })
  }
})
