/** @import { AuditRecord } from "../../../index.js" */
/** @import { AuditedCall } from "../../../contract/AuditRecord.js" */
/** @import { Records } from "./records.js" */

/**
 * @typedef {"done" | "not_done" | "unknown" | "in_flight" | "waiting"} Fate
 * @typedef {{ record: AuditRecord, call: AuditedCall, fate: Fate, why: string }} Write
 */

/** @type {(text: string, reason: string | undefined) => string} */
const withReason = (text, reason) => (reason ? `${text}: ${reason}` : text)

/** @param {AuditedCall} call */
const confirmation = ({ settlements }) => {
  const last = settlements.at(-1)
  if (last === undefined || last.resolution === "retry") return undefined
  return withReason(`Confirmed by ${last.actorId ?? "the tool's own check"}`, last.reason)
}

/** @param {AuditedCall} call */
const authority = ({ approvals, decisions, native }) => {
  const { answer, votes = [], edit, voided } = approvals.at(-1) ?? {}
  if (edit && !voided) return `Edited and approved by ${edit.actorId}`
  if (answer?.verdict === "approve" && !voided) {
    const approvers = [...new Set([...votes, answer].map(({ actorId }) => actorId))].join(" and ")
    const editor = approvals.findLast((each) => each.edit && each.voided !== "invalid_edit")?.edit?.actorId
    return `Approved by ${approvers}${editor === undefined ? "" : `, as edited by ${editor}`}`
  }
  if (native) return "Run by the provider"
  return decisions.at(-1)?.verdict === "allow" ? "Allowed by policy" : ""
}

/** @param {AuditedCall} call */
const refusal = ({ approvals, decisions }) => {
  const decision = decisions.at(-1)
  if (decision?.verdict === "deny")
    return withReason(decision.rule.startsWith("quota:") ? "Stopped by a quota" : "Denied by policy", decision.reason)
  const { answer, voided } = approvals.at(-1) ?? {}
  if (answer?.verdict === "reject") return withReason(`Rejected by ${answer.actorId}`, answer.reason)
  if (voided !== "expired") return undefined
  return answer ? "Its approval expired before it could run" : "The request expired before it was approved"
}

/** @type {(call: AuditedCall, record: AuditRecord) => [Fate, string]} */
const fateOf = (call, { status }) => {
  const { result, attempts } = call
  const isOpen = status === "running" || status === "waiting_for_approval"
  if (result?.status === "completed") return ["done", confirmation(call) ?? authority(call)]
  if (result?.status === "uncertain") return ["unknown", `It started, and has no known result: ${result.reason}`]
  if (result?.status === "failed") return ["not_done", confirmation(call) ?? `It failed: ${result.reason}`]
  if (result?.status === "denied") return ["not_done", refusal(call) ?? `Refused: ${result.reason}`]
  if (attempts.length > 0)
    return isOpen ? ["in_flight", authority(call)] : ["unknown", "It started, and has no known result"]
  const refused = refusal(call)
  if (refused) return ["not_done", refused]
  if (!isOpen) return ["not_done", `The run ${status === "cancelled" ? "was cancelled" : "ended"} before it ran`]
  return ["waiting", authority(call)]
}

/** @type {(record: AuditRecord) => Array<Write>} */
const writesIn = (record) =>
  record.calls
    .filter(({ effect, child }) => (effect === "write" || effect === "idempotent") && child === undefined)
    .map((call) => {
      const [fate, why] = fateOf(call, record)
      return { record, call, fate, why }
    })

/**
 * What became of each call that would change something. Of earlier runs, only those that did or may have.
 * @param {Records} records
 * @returns {Array<Write>}
 */
export const writesOf = ({ own, earlier }) => {
  const inherited = earlier.flatMap(writesIn).filter(({ fate }) => fate === "done" || fate === "unknown")
  // A successor repeats the calls that it took over, under the same key, and has the last word on them.
  const writes = [...inherited, ...own.flatMap(writesIn)]
  return [...new Map(writes.map((write) => [write.call.idempotencyKey ?? write, write])).values()]
}
