import { h } from "preact"
import { runLink } from "../run/happened.js"
import { exactArguments, fields } from "../ui/fields.js"
import { badge, disclosure, facts, prose, quoted } from "../ui/parts.js"
import { moment } from "../ui/time.js"
import { termFacts } from "./terms.js"

/** @import { ComponentChildren as Children } from "preact" */
/** @import { Json, Pending } from "../../../index.js" */
/** @import { Origins } from "../../../trust/contract.js" */

/** @param {Origins[number]["sources"][number]} source */
const sourceName = ({ kind, tool, actorId }) =>
  ({
    instructions: "the agent's instructions",
    task: "the task",
    message: `a message from ${actorId}`,
    result: `the result of ${tool}`,
    edit: `an edit by ${actorId}`
  })[kind]

/** @param {Origins[number]} origin */
const originItem = ({ path, value, trusted, sources }) => {
  const where = [...new Set(sources.map(sourceName))].join(" and ")
  return h(
    "li",
    null,
    trusted ? badge("Trusted", "good") : badge("Not trusted", "bad"),
    h(
      "p",
      null,
      h("code", null, path),
      " ",
      h("strong", null, quoted(String(value))),
      where === "" ? " has no known source" : [trusted ? " comes from " : " appears only in ", quoted(where)]
    )
  )
}

/** @param {string | undefined} summary */
const summaryLine = (summary) => summary && h("p", { class: "summary", dir: "auto" }, summary)

/**
 * The summary and the origins are of the input that was asked about, so an edit takes their place.
 * @type {(entry: Pending, edited: Json | undefined) => Children}
 */
const subject = (entry, edited) => {
  if (entry.kind === "deferred_model") return exactArguments(entry.reference ?? null)
  if (entry.kind === "question") {
    return [prose(entry.question), entry.reason !== entry.question && h("p", { class: "notice warn" }, entry.reason)]
  }
  const { edit, origins = [] } = entry.kind === "approval" ? entry : {}
  if (edited !== undefined) {
    return [summaryLine("As edited"), exactArguments(edited), disclosure("Before the edit", () => fields(entry.input))]
  }
  return [
    summaryLine(entry.summary),
    exactArguments(entry.input),
    edit && disclosure(["Edited by ", quoted(edit.actorId), ". What the agent proposed"], () => fields(edit.proposed)),
    origins.length > 0 && h("ul", { class: "origins", "aria-label": "Origins" }, origins.map(originItem))
  ]
}

/** @type {Partial<Record<Pending["kind"], string>>} */
const whyLabels = { approval: "Why it asks", uncertain_effect: "Why it is unknown", callback: "Why it waits" }

/**
 * What the reader needs to know in order to answer.
 * @type {(entry: Pending, requester: string, edited: Json | undefined) => Children}
 */
export const particulars = (entry, requester, edited) => {
  const why = whyLabels[entry.kind]
  const key = entry.kind === "uncertain_effect" && entry.idempotencyKey
  const { votes = [], terms } = entry.kind === "approval" ? entry : {}
  const { approvers = 1 } = terms ?? {}
  const voters = votes.map(({ actorId }) => actorId).join(", ")
  return [
    subject(entry, edited),
    facts([
      [why ?? "", why && "reason" in entry && edited === undefined && quoted(entry.reason)],
      ["From the subagent", entry.child && runLink(entry.child.runId, entry.child.agent)],
      ["Requested by", quoted(requester)],
      ["Waiting since", moment(entry.since)],
      ["Approvals", approvers > 1 && [`${votes.length} of ${approvers}`, voters && [": ", quoted(voters)]]],
      ...termFacts(entry, requester),
      ["Idempotency key, to look it up where it was sent", key && h("code", null, key)]
    ])
  ]
}
