import type * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { nextEscalationAt } from "../../approvals/escalation.js"
import type { AgentEvent, Draft } from "../../contract/AgentEvent.js"
import { type JournalCorrupt, RunNotFound } from "../../contract/errors.js"
import type { RunKey } from "../../contract/Identity.js"
import type { LifecycleViolation } from "../../contract/RunFailure.js"
import type { Head, RunOutcome } from "../../contract/RunOutcome.js"
import type { StoreError } from "../../contract/StoreError.js"
import { decodeBody, encodeBody, eventIn, keysCallsByPlace } from "../../lifecycle/format.js"
import type { Identity } from "../../lifecycle/ids.js"
import { outcomeOf } from "../../lifecycle/outcome.js"
import { pendingOf, unblockedAt } from "../../lifecycle/pending.js"
import { type Call, initial, type State, statusOf, type Unstarted } from "../../lifecycle/State.js"
import { LAST_INSTANT } from "../../lifecycle/time.js"
import { transition } from "../../lifecycle/transition.js"
import { type Count, countsOf, summed } from "../../quotas/fold.js"
import type { AppendResult, Entry, RunRow, StoredRun } from "../../store/RunStore.js"
import { redactDraft } from "../../trust/redaction.js"
import type { Environment } from "../Environment.js"
import { corrupt } from "./chain.js"
import { indexed } from "./indexed.js"
import { signPending, waitingOf } from "./pendingEntries.js"

export const runNotFound = ({ runId }: RunKey): RunNotFound => new RunNotFound({ message: `There is no run ${runId}` })

export const checkpointNotFound = (): RunNotFound => new RunNotFound({ message: "There is no such checkpoint" })

const started = (state: State | Unstarted): State => {
  if (state._tag === "Unstarted") throw new Error("The journal is empty")
  return state
}

/** One process's view of a run: the verified entries, then events that are staged and not yet durable. */
export class Journal {
  /** Committed events, then staged ones. */
  readonly events: Array<AgentEvent> = []
  /** Told of events once they are durable, whoever wrote them. It gets copies, so it cannot change what runs. */
  onCommitted: ((events: ReadonlyArray<AgentEvent>) => void) | undefined
  /** Told of each event that this process has made durable. */
  onAppended: ((event: AgentEvent) => void) | undefined
  /** What the staged events do to quotas. */
  stagedCounts: Array<Count> = []
  /** For a new run: that of the run which it follows from, since it may have been made before the restore too. */
  restoredAt: number | null = null
  #state: State | Unstarted
  #committedState: State | Unstarted
  #stagedBodies: Array<string> = []
  #identity: Identity = { hash: "", placeKeyedCalls: 0 }
  #last: Entry | undefined
  #row: RunRow | undefined

  constructor(
    readonly env: Environment,
    readonly key: RunKey,
    readonly clock: Clock.Clock
  ) {
    this.#state = this.#committedState = initial(key.runId)
  }

  /** With staged events applied. */
  get state(): State {
    return started(this.#state)
  }

  get committedState(): State {
    return started(this.#committedState)
  }

  get row(): RunRow {
    if (this.#row === undefined) throw new Error("The journal is empty")
    return this.#row
  }

  get committedLength(): number {
    return this.#committedState.length
  }

  get head(): Head {
    return { sequence: this.committedLength - 1, hash: this.#last?.hash ?? "" }
  }

  get identity(): Identity {
    return this.#identity
  }

  get hasStaged(): boolean {
    return this.#stagedBodies.length > 0
  }

  get outcome(): RunOutcome | undefined {
    return outcomeOf(this.state, this.events, this.head)
  }

  /** Whether a process holds the run's lease. The queue's hold on a run is none. */
  get hasLiveOwner(): boolean {
    const { phase, queued } = this.state
    return phase._tag === "Running" && !queued && (this.row.dueAt ?? 0) > this.now()
  }

  now(): number {
    return this.clock.unsafeCurrentTimeMillis()
  }

  call(callId: string): Call {
    const call = this.state.calls.findLast((open) => open.callId === callId)
    if (call === undefined) throw new Error(`There is no open call ${callId}`)
    return call
  }

  /** Applies an event, to be stored by the next append, or says why it cannot be. */
  stage(draft: Draft, maxBytes = Number.POSITIVE_INFINITY): LifecycleViolation | "too_large" | undefined {
    const body = encodeBody(redactDraft(this.env.redact, draft), this.now())
    // A character takes at most three bytes, so most bodies need no counting.
    if (body.length * 3 > maxBytes && Buffer.byteLength(body) > maxBytes) return "too_large"
    const event = eventIn(body, this.key.runId, this.#state.length)
    const next = transition(this.#state, event)
    if (Either.isLeft(next)) return next.left
    if (this.#state._tag === "Started") this.stagedCounts.push(...countsOf(this.#state, next.right, event, this.events))
    this.#state = next.right
    this.events.push(event)
    this.#stagedBodies.push(body)
    return undefined
  }

  /** For the harness's own events, which it has made sure are allowed. */
  stageOwn(drafts: ReadonlyArray<Draft>): void {
    for (const draft of drafts) {
      const fault = this.stage(draft)
      if (fault) throw fault
    }
  }

  dropStaged(): void {
    this.#stagedBodies = []
    this.stagedCounts = []
    this.#state = this.#committedState
    this.events.length = this.committedLength
  }

  /** Drops what is staged, and verifies and folds stored entries that follow the committed ones. */
  absorb({ row, entries }: StoredRun): JournalCorrupt | undefined {
    this.dropStaged()
    const broken = this.env.chain.verify(this.key, this.#last, entries, row)
    if (broken) return broken
    for (const { body, sequence, format } of entries) {
      const event = decodeBody(body, this.key.runId, sequence)
      if (Either.isLeft(event)) return corrupt(this.key, sequence, "invalid_event", event.left)
      const next = transition(this.#state, event.right)
      if (Either.isLeft(next)) return corrupt(this.key, sequence, "invalid_event", next.left.message)
      this.#state = next.right
      this.events.push(event.right)
      if (keysCallsByPlace(format)) this.#identity = { ...this.#identity, placeKeyedCalls: next.right.callCount }
    }
    this.#advance(this.state, entries, row)
    return undefined
  }

  #advance(state: State, entries: ReadonlyArray<Entry>, row: RunRow): void {
    this.#committedState = state
    if (entries[0]?.sequence === 0) this.#identity = { ...this.#identity, hash: entries[0].hash }
    const last = entries.at(-1)
    if (last) this.#last = { ...last, body: "" }
    this.#row = row
    if (last) this.onCommitted?.(entries.map(({ body, sequence }) => eventIn(body, this.key.runId, sequence)))
  }

  /** Drops what is staged, and reads what others have written. */
  refresh(): Effect.Effect<void, RunNotFound | StoreError | JournalCorrupt> {
    return Effect.flatMap(this.env.store.load(this.key, this.committedLength), (stored) => {
      const failure = stored === undefined ? runNotFound(this.key) : this.absorb(stored)
      return failure ? Effect.fail(failure) : Effect.void
    })
  }

  #dueAt(state: State, now: number, asOwner: boolean): number | null {
    // The queue holds a run as an owner would whose lease never ends, so no sweep finds it and no recovery is recorded.
    if (state.queued) return LAST_INSTANT
    if (state.phase._tag === "Running") return asOwner ? Math.ceil(now + this.env.limits.lease) : this.row.dueAt
    if (state.phase._tag !== "Paused") return null
    // A write may land late, so its `reconcile` is worth asking again.
    if (state.cancelRequest || pendingOf(state).some(({ kind }) => kind === "uncertain_effect")) return now
    const at = Math.max(now, Math.min(unblockedAt(state), nextEscalationAt(state)))
    return Number.isFinite(at) ? at : null
  }

  /** Tries once to make the staged events durable. Sent `again` after a failure, they may turn out to be there. */
  append(role: "owner" | "bystander", again = false): Effect.Effect<AppendResult, StoreError> {
    return Effect.suspend(() => {
      const { state, key, committedLength: expected } = this
      const { chain, store } = this.env
      let last = this.#last
      const entries = this.#stagedBodies.map((body) => {
        last = chain.link(key, last, body)
        return last
      })
      if (last === undefined || entries.length === 0) return Effect.succeed("appended")
      const now = this.now()
      const pending = pendingOf(state)
      let row: RunRow = {
        tenantId: key.tenantId,
        runId: key.runId,
        agent: state.started.agent,
        actorId: state.started.request.actorId,
        sessionId: state.started.request.sessionId ?? null,
        sharedSession: this.#row?.sharedSession ?? state.started.request.sharedSession === true,
        status: statusOf(state),
        length: state.length,
        seal: chain.seal(key, last),
        pending: pending.length,
        pendingEntries: null,
        queued: state.queued,
        createdAt: this.#row?.createdAt ?? now,
        updatedAt: now,
        owner: state.phase._tag === "Running" && !state.queued ? state.phase.owner : null,
        dueAt: this.#dueAt(state, now, role === "owner"),
        setback: null,
        rootId: state.started.parent?.rootId ?? null,
        summary: null,
        restoredAt: this.#row?.restoredAt ?? this.restoredAt,
        countersignature: this.#row?.countersignature ?? null
      }
      if (pending.length > 0)
        row = {
          ...row,
          pendingEntries: signPending(chain, row, last.keyId, waitingOf(state.started.request.task, pending))
        }
      const { hash } = last
      const tallies = this.stagedCounts.length > 0 ? summed(this.stagedCounts) : undefined
      const sent = store.append(indexed({ row, expected, entries, tallies }, state, this.events))
      const checked = (result: AppendResult): Effect.Effect<AppendResult, StoreError> =>
        result === "conflict"
          ? Effect.map(store.load(key, state.length - 1), (stored) =>
              stored?.entries[0]?.hash === hash ? "appended" : result
            )
          : Effect.succeed(result)
      return Effect.map(again ? Effect.flatMap(sent, checked) : sent, (result) => {
        if (result === "appended") {
          this.#stagedBodies = []
          this.stagedCounts = []
          for (const { counter } of tallies ?? []) this.env.quotaLines.changed(key.tenantId, counter)
          this.#advance(state, entries, row)
          if (this.onAppended) this.events.slice(expected, state.length).forEach(this.onAppended)
        }
        return result
      })
    })
  }
}

export const emptyJournal = (env: Environment, { tenantId, runId }: RunKey): Effect.Effect<Journal> =>
  Effect.map(Effect.clock, (clock) => new Journal(env, { tenantId, runId }, clock))

export const openJournal = (
  env: Environment,
  key: RunKey
): Effect.Effect<Journal, RunNotFound | StoreError | JournalCorrupt> =>
  Effect.tap(emptyJournal(env, key), (journal) => journal.refresh())

/** Nothing, if there is no such run. */
export const findJournal = (
  env: Environment,
  key: RunKey
): Effect.Effect<Journal | undefined, StoreError | JournalCorrupt> =>
  Effect.catchTag(openJournal(env, key), "RunNotFound", () => Effect.succeed(undefined))
