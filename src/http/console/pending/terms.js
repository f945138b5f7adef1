import { quoted } from "../ui/parts.js"
import { fromNow, moment } from "../ui/time.js"

/** @import { ComponentChildren as Children } from "preact" */
/** @import { Pending } from "../../../index.js" */
/** @import { Principal } from "../../../app/Authenticator.js" */

/** @param {Pending} entry */
const termsOf = (entry) => ("terms" in entry ? entry.terms : undefined)

/** @param {Pending} entry */
const tiersOf = (entry) =>
  (termsOf(entry)?.escalate ?? []).map(({ after, roles }) => ({ roles, from: Date.parse(entry.since) + after }))

/**
 * Who may answer, and until when.
 * @type {(entry: Pending, requester: string) => Array<[string, Children]>}
 */
export const termFacts = (entry, requester) => {
  const terms = termsOf(entry)
  const expiresAt = entry.kind === "approval" ? entry.terms.expiresAt : "expiresAt" in entry && entry.expiresAt
  const approvers = [
    terms?.roles ? ["Approvers with the role ", quoted(terms.roles.join(" or "))] : "Any approver",
    terms?.allowSelfApproval === false && [" except ", quoted(requester)]
  ]
  const who = { question: ["Only ", quoted(requester)], callback: "The system that holds its token" }
  return [
    ["Who may answer", entry.kind === "question" || entry.kind === "callback" ? who[entry.kind] : approvers],
    ...tiersOf(entry).map(
      ({ roles, from }) =>
        /** @type {[string, Children]} */ ([
          from <= Date.now() ? "Escalated" : "Escalates",
          ["to ", quoted(roles.join(" or ")), " on ", moment(new Date(from).toISOString())]
        ])
    ),
    ["Expires", expiresAt && [moment(expiresAt), " (", fromNow(expiresAt), ")"]]
  ]
}

/**
 * Why the reader's answer would be refused. It is the server that refuses.
 * @type {(entry: Pending, requester: string, me: Principal) => string | undefined}
 */
export const obstacle = (entry, requester, me) => {
  if (!me.permissions.includes("approve")) return "Answering takes the approve permission, which you lack."
  const terms = termsOf(entry)
  if (terms === undefined) return undefined
  if (requester === me.actorId && !terms.allowSelfApproval)
    return "You started this run, so someone else has to approve."
  const escalated = tiersOf(entry).flatMap(({ roles, from }) => (from <= Date.now() ? roles : []))
  const hasRole = terms.roles === undefined || [...terms.roles, ...escalated].some((role) => me.roles.includes(role))
  return hasRole ? undefined : "You have none of the roles that may answer."
}
