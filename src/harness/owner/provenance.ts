import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import type { DataOf } from "../../contract/AgentEvent.js"
import { describeError } from "../../contract/describe.js"
import { eventIn } from "../../lifecycle/format.js"
import type { Verdict } from "../../plan/types.js"
import type { StoredRun } from "../../store/RunStore.js"
import type { AskOrigins } from "../../trust/contract.js"
import { Inquiry, type Subject } from "../../trust/Inquiry.js"
import { Provenance } from "../../trust/Provenance.js"
import { findJournal, type Journal } from "../journal/Journal.js"
import { readEarlier } from "../journal/session/readEarlier.js"
import type { Read } from "../journal/session/walk.js"
import { andThen } from "./atOnce.js"
import { patiently } from "./patience.js"

const PAGE = 16

/** What an activation has indexed. */
interface Known {
  readonly provenance: Provenance
  readonly runIds: Set<string>
  isComplete: boolean
}

const known = new WeakMap<Journal, Known>()

const knownOf = (journal: Journal): Known => {
  const { request, parent, continues } = journal.state.started
  const entry = known.get(journal) ?? {
    provenance: new Provenance(request.actorId),
    runIds: new Set(),
    isComplete: !parent && !continues && request.sessionId === undefined
  }
  known.set(journal, entry)
  entry.provenance.follow(journal.events)
  return entry
}

/**
 * Indexes the runs that this one works for or goes on from, and then the session, newest first, until `isEnough`. It
 * pays no heed to what the prompt leaves out, so a cut or a summary changes no verdict.
 */
const readBack = (journal: Journal, isEnough: () => boolean): Read<void> =>
  Effect.gen(function* () {
    const entry = knownOf(journal)
    const include = (runId: string, ...run: Parameters<Provenance["include"]>): void => {
      if (!entry.runIds.has(runId)) entry.provenance.include(...run)
      entry.runIds.add(runId)
    }
    let root = journal
    for (let run: Journal | undefined = journal; run; ) {
      const started: DataOf<"run.started"> = run.state.started
      const { parent, continues } = started
      const runId: string | undefined = continues?.runId ?? parent?.runId
      if (runId === undefined) break
      run = yield* findJournal(journal.env, { ...journal.key, runId })
      if (run) include(runId, run.events, continues ? "earlier" : "parent")
      else if (continues) entry.provenance.includeCopy(continues)
      if (run && !continues) root = run
    }

    const { tenantId, runId, sessionId, actorId } = root.state.started.request
    for (let before: string | undefined = runId; sessionId !== undefined && before !== undefined; ) {
      if (isEnough()) return
      const query = { tenantId, sessionId, actorId: root.row.sharedSession ? null : actorId, limit: PAGE }
      const page: ReadonlyArray<StoredRun> = yield* journal.env.store.loadSession({ ...query, before })
      for (const stored of page.toReversed()) {
        if (entry.runIds.has(stored.row.runId) || stored.row.runId === runId) continue
        const earlier = yield* readEarlier(root, stored)
        const events = stored.entries.map(({ body, sequence }) => eventIn(body, earlier.runId, sequence))
        include(earlier.runId, events, "earlier")
      }
      const oldest: string | undefined = page[0]?.row.runId
      before = page.length < PAGE || oldest === before ? undefined : oldest
    }
    entry.isComplete = true
  })

/**
 * Gives a rule the origins of a call's input, and adds what it asked about to its verdict. Other runs are read only
 * when this one does not account for a value, and the rule is then asked again.
 */
export const withOrigins = <R>(
  journal: Journal,
  subject: Omit<Subject, "provenance">,
  ask: (origins: AskOrigins) => Effect.Effect<Verdict, string, R>
): Effect.Effect<Verdict, string, R> => {
  const inquiry = new Inquiry({ provenance: () => knownOf(journal).provenance, ...subject })
  return andThen(ask(inquiry.origins), (verdict) => {
    const { untrusted, record: origins } = inquiry
    if (untrusted.length === 0 || knownOf(journal).isComplete)
      return Effect.succeed(origins ? { ...verdict, origins } : verdict)
    const { provenance } = knownOf(journal)
    const isEnough = (): boolean => untrusted.every(({ value }) => provenance.originOf(value).trusted)
    return patiently(journal, identity, () => readBack(journal, isEnough)).pipe(
      Effect.mapError((error) => `the origins of its input could not be checked: ${describeError(error)}`),
      Effect.flatMap(() => withOrigins(journal, subject, ask))
    )
  })
}
