/** @import { AuditRecord, Json, Pending } from "../../../index.js" */

/**
 * What someone has said to an entry.
 * @typedef {object} Act
 * @property {string} [answer] A choice's, or "edit" or "answer". Absent where the record does not say which.
 * @property {string} [actorId]
 * @property {string} at
 * @property {string} [reason]
 * @property {string} [note]
 * @property {Json} [input] Of an edit.
 * @property {string} [refused] Why an answer did not fit.
 */

/** @type {(entry: Pending, records: ReadonlyArray<AuditRecord>) => AuditRecord | undefined} */
export const recordOf = ({ child }, records) =>
  child ? records.find(({ runId }) => runId === child.runId) : records[0]

/** @type {(entry: Pending, record: AuditRecord | undefined) => AuditRecord["calls"][number] | undefined} */
const callOf = (entry, record) =>
  "callId" in entry ? record?.calls.find(({ callId }) => callId === entry.callId) : undefined

/**
 * A question or a callback waits anew after each answer that did not fit.
 * @type {(entry: Pending, record: AuditRecord | undefined) => number}
 */
export const roundOf = (entry, record) => callOf(entry, record)?.answers?.filter(({ refused }) => refused).length ?? 0

/**
 * The page believes only this about an answer, and never that a request was sent.
 * @type {(entry: Pending, round: number, record: AuditRecord | undefined) => { acts: Array<Act>, voided?: string, isUndecided?: boolean }}
 */
export const recordedFor = (entry, round, record) => {
  const call = callOf(entry, record)

  switch (entry.kind) {
    case "approval": {
      const { votes = [], edit, answer, voided } = call?.approvals.find(({ pendingId }) => pendingId === entry.id) ?? {}
      /** @type {Array<Act>} */
      const acts = votes.map((vote) => ({ ...vote, answer: "approve" }))
      if (edit) acts.push({ ...edit, answer: "edit" })
      const isRepeat = answer?.verdict === "approve" && acts.some(({ actorId }) => actorId === answer.actorId)
      if (answer && !isRepeat) acts.push({ ...answer, answer: answer.verdict })
      return { acts, voided, isUndecided: !answer && !edit }
    }
    case "uncertain_effect": {
      const settlement = call?.settlements.find(({ pendingId }) => pendingId === entry.id)
      return { acts: settlement ? [{ ...settlement, answer: settlement.resolution }] : [] }
    }
    case "deferred_model": {
      const answered = record?.interventions.find(
        ({ action, at }) => action === "answered_model_call" && at >= entry.since
      )
      return { acts: answered ? [answered] : [] }
    }
    default: {
      const answered = call?.answers?.[round]
      return { acts: answered ? [{ ...answered, answer: "answer" }] : [] }
    }
  }
}
