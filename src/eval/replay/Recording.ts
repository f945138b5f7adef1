import type { AgentEvent, DataOf } from "../../contract/AgentEvent.js"
import { InvalidRequest } from "../../contract/errors.js"
import { endings } from "../../lifecycle/lateAnswers.js"

/** The events of one run, from its first. */
export type Recording = ReadonlyArray<AgentEvent>

/** One run, or several with those of each session in order. */
export type Recordings = Recording | ReadonlyArray<Recording>

const isEvent = (entry: AgentEvent | Recording): entry is AgentEvent => "kind" in entry

export const listOf = (recordings: Recordings): ReadonlyArray<Recording> => {
  const entries: ReadonlyArray<AgentEvent | Recording> = recordings
  if (entries.length === 0) throw new InvalidRequest({ message: "There is no recorded run to replay" })
  return entries.every(isEvent) ? [entries] : entries.map((entry) => [entry].flat())
}

/** The event that ended the run, which a settled write or a refused answer can follow. Or else its last step. */
export const lastOf = (recording: Recording): AgentEvent | undefined =>
  recording.findLast(({ kind }) => endings.has(kind)) ?? recording.findLast(({ kind }) => kind !== "approval.refused")

export const startOf = ([first]: Recording): DataOf<"run.started"> => {
  if (first?.kind === "run.started") return first.data
  throw new InvalidRequest({ message: "A recording starts with run.started" })
}

/** The same for the runs of one session, and for no others. */
export const sessionOf = (recording: Recording): string => {
  const { tenantId, actorId, sessionId, sharedSession, runId } = startOf(recording).request
  return JSON.stringify(sessionId === undefined ? [tenantId, runId] : [tenantId, sessionId, sharedSession || actorId])
}

/** One request: the run that `last` ended it in, and before that any which were retried. */
export interface Attempts {
  readonly all: ReadonlyArray<Recording>
  readonly last: Recording
}

export const byRequest = (recordings: Recordings): Array<Attempts> => {
  const keyOf = (run: Recording, runId?: string): string => JSON.stringify([startOf(run).request.tenantId, runId])
  const runs = listOf(recordings)
  const successors = new Map(runs.map((run) => [keyOf(run, startOf(run).continues?.runId), run]))
  const given = new Set(runs.map((run) => keyOf(run, run[0]?.runId)))
  const from = (run: Recording): Attempts => {
    const next = successors.get(keyOf(run, run[0]?.runId))
    const { all, last } = next ? from(next) : { all: [], last: run }
    return { all: [run, ...all], last }
  }
  return runs.filter((run) => !given.has(keyOf(run, startOf(run).continues?.runId))).map(from)
}
