import { randomUUID } from "node:crypto"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Agent } from "../../agent/Agent.js"
import type { RunKey } from "../../contract/Identity.js"
import type { RunFailure } from "../../contract/RunFailure.js"
import type { PendingApproval } from "../../contract/RunOutcome.js"
import * as Harness from "../../harness/index.js"
import type { Provider } from "../../provider/Provider.js"
import type { EvalCase, ScriptedDecision } from "../EvalCase.js"
import { matches } from "../match.js"
import { type Turn, turnsOf } from "../Run.js"
import { withChildren } from "../replay/load.js"
import { nativeNotRun, type Substitutes } from "./sandbox.js"

const APPROVER = "eval-approver"

/** Why a run says nothing about the model: the provider broke, where the model merely doing badly would not. */
const crashOf = (error: RunFailure): string | undefined => {
  const isModelsOwn =
    error._tag === "InvalidOutput" ||
    error._tag === "GuardStopped" ||
    (error._tag === "LimitExceeded" && !error.limit.endsWith("Timeout")) ||
    (error._tag === "ModelError" && ["length", "refusal", "content_filter"].includes(error.reason))
  return isModelsOwn ? undefined : `The provider failed: ${error.message}`
}

export const crashesBelow = ({ children }: Turn): Array<string> =>
  [...children.values()].flat().flatMap(({ kind, data }) => (kind === "run.failed" && crashOf(data.error)) || [])

const takeAnswer = (scripts: ReadonlyArray<Array<ScriptedDecision>>, ask: PendingApproval) => {
  for (const script of scripts) {
    const index = script.findIndex((decision) => matches(decision, ask))
    if (index !== -1) return script.splice(index, 1)[0]
  }
  return undefined
}

/** Reads a run back. One that was interrupted is cancelled first, so that it has an outcome. */
const turnAt = Effect.fnUntraced(function* (key: RunKey, turn: number) {
  const outcome = (yield* Harness.inspect(key)).outcome ?? (yield* Harness.cancel(key))
  if (outcome.status === "cancelling") return []
  const [events = [], ...below] = yield* withChildren(key)
  return [{ turn, outcome, events, children: new Map(below.map((child) => [child[0]?.runId ?? "", child])) }]
})

interface Conversation<R> {
  /** Takes the case through its turns, and fails if the provider or the script breaks. */
  readonly play: Effect.Effect<void, unknown, R | Provider | Harness.Harness>
  /** The turns that started, however `play` ended. */
  readonly turns: Effect.Effect<Array<Turn>, Harness.ReadError, Harness.Harness>
}

export const conversation = <R>(
  agent: Agent<unknown, R>,
  subject: EvalCase,
  mayRun: Substitutes<never>["mayRun"]
): Conversation<R> => {
  const { tenantId = "eval" } = subject
  // New on every trial, since idempotency keys are derived from the run id and may reach a real service.
  const id = `eval-${randomUUID()}`
  const sessionId = subject.turns && id
  const shared = [...(subject.approvals ?? [])]
  const keys: Array<RunKey> = []

  const isForbiddenNative = (key: RunKey, ask: PendingApproval) =>
    Effect.map(Stream.runCollect(Harness.events({ ...key, runId: ask.child?.runId ?? key.runId })), (events) =>
      Chunk.some(events, ({ kind, data }) => {
        if (kind !== "tool.proposed" || data.callId !== ask.callId || !data.native) return false
        return !mayRun({ name: data.tool, effect: data.effect ?? "write" })
      })
    )

  /** Gives the number of asks that the script answered. */
  const answer = Effect.fnUntraced(function* (key: RunKey, asks: Array<PendingApproval>, own: Array<ScriptedDecision>) {
    let answered = 0
    for (const ask of asks) {
      const decision = takeAnswer([own, shared], ask)
      if (decision === undefined) continue
      const { verdict, reason, edit: input, actorId = APPROVER, roles = ask.terms.roles } = decision
      if (verdict === "approve" && (yield* isForbiddenNative(key, ask)))
        return yield* Effect.fail(nativeNotRun(ask.tool))
      yield* Effect.mapError(
        Harness.decide({ ...key, pendingId: ask.id, verdict, reason, input, actorId, roles }),
        (error) => `The scripted decision on ${ask.tool} was refused: ${error.message}`
      )
      answered++
    }
    return answered
  })

  const play = Effect.gen(function* () {
    for (const [turn, given] of turnsOf(subject).entries()) {
      const { task, attachments, actorId = "eval-user", roles, vouches, constraints, budget } = { ...subject, ...given }
      const key = { tenantId, runId: `${id}-${turn}` }
      const own = [...(given.approvals ?? [])]
      keys.push(key)
      let outcome = yield* Harness.run(agent, {
        ...key,
        actorId,
        roles,
        vouches,
        constraints,
        budget,
        sessionId,
        // The turns are one conversation, whoever asks.
        sharedSession: sessionId ? true : undefined,
        task,
        attachments
      })
      while (outcome.status === "waiting_for_approval") {
        const { pending, checkpointId } = outcome
        const asks = pending.filter((entry) => entry.kind === "approval")
        // A paused run keeps its session, so no later turn can start.
        if ((yield* answer(key, asks, own)) < Math.max(1, pending.length)) return
        outcome = yield* Harness.resume(agent, { tenantId, actorId, checkpointId })
      }
      const crash = outcome.status === "failed" && crashOf(outcome.error)
      if (crash) return yield* Effect.fail(crash)
    }
  })

  const turns = Effect.suspend(() =>
    Effect.forEach(keys, (key, turn) => Effect.catchTag(turnAt(key, turn), "RunNotFound", () => Effect.succeed([])))
  )
  return { play, turns: Effect.map(turns, (found) => found.flat()) }
}
