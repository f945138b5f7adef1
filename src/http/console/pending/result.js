import { h } from "preact"
import { quoted } from "../ui/parts.js"
import { isOpen } from "../ui/status.js"
import { moment } from "../ui/time.js"

/** @import { ComponentChildren as Children } from "preact" */
/** @import { AuditRecord } from "../../../index.js" */
/** @import { Act } from "./recorded.js" */

/** @type {Record<string, string>} */
const verbs = {
  approve: "approved this",
  reject: "rejected this",
  edit: "approved an edit of this",
  done: "recorded that it took effect",
  failed: "recorded that it had no effect",
  retry: "had it run again"
}

/** @type {(label: string, text: string | undefined) => Children} */
const remark = (label, text) => text && h("span", { class: "remark" }, `${label}: `, quoted(text))

/** @type {(act: Act, me: string) => Children} */
export const actLine = ({ answer = "", actorId, at, reason, note, refused }, me) =>
  h(
    "p",
    null,
    h(
      "strong",
      null,
      actorId === me ? "You" : actorId ? quoted(actorId) : "The other system",
      ` ${verbs[answer] ?? "answered"}`
    ),
    " on ",
    moment(at),
    remark("Reason", reason),
    remark("Private note", note),
    remark("It did not fit", refused)
  )

/**
 * Why an entry closed that nobody had the last word on.
 * @type {(voided: string | undefined, record: AuditRecord | undefined) => string}
 */
export const lapse = (voided, record) => {
  if (voided === "expired") return "It expired, so the call does not run."
  if (voided === "invalid_edit") return "The edit is not valid input for the tool, so it does not count."
  if (voided === "terms_changed") return "That does not meet the terms that policy now sets, so it asks again."
  if (voided) return "The tool has changed, so this request no longer counts."
  if (record?.status === "cancelled") return "The run was cancelled before this was settled."
  return record && isOpen(record)
    ? "It stopped waiting before it had an answer."
    : "The run ended before this was settled."
}
