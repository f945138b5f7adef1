import { clip } from "../../contract/describe.js"
import { isFinalStatus } from "../../contract/Identity.js"
import type { Pending, RunSnapshot } from "../../index.js"
import type { Suggest } from "../setup/suggest.js"
import type { Screen } from "./Screen.js"
import { moment } from "./wording.js"

export type Approval = Extract<Pending, { kind: "approval" }>

const LONGEST_TASK = 500

export const isExpired = (entry: Pending, now: number): boolean =>
  entry.kind === "approval" && entry.terms.expiresAt !== undefined && Date.parse(entry.terms.expiresAt) <= now

const approversOf = ({ terms: { roles, allowSelfApproval } }: Approval, requester: string): string =>
  `anyone${roles ? ` with the role ${roles.join(" or ")}` : ""}${allowSelfApproval ? "" : ` except ${requester}`}`

const headings = {
  approval: "Approval needed",
  uncertain_effect: "Unknown whether this write took effect",
  question: "A question for the requester",
  callback: "Waiting for a callback",
  deferred_model: "Waiting for the model's answer"
}

/** The arguments are never cut short, and come last so that they stand next to the question. */
export const showPending = (out: Screen, run: RunSnapshot, entry: Pending, now: number): void => {
  out.line()
  out.line(isExpired(entry, now) ? "Approval expired" : headings[entry.kind], "yellow")
  out.exactRow("run", `${run.runId}, agent ${run.agent}, requested by ${run.actorId}`)
  out.row("task", clip(run.request.task.replace(/\s+/g, " "), LONGEST_TASK))
  out.exactRow("id", entry.id)
  out.exactRow("since", moment(entry.since))
  if (entry.kind === "deferred_model") {
    if (entry.reference !== undefined) out.jsonRow("reference", entry.reference)
    return
  }
  if (entry.kind === "approval") {
    if (entry.terms.expiresAt !== undefined) out.exactRow("expires", moment(entry.terms.expiresAt))
    out.exactRow("approver", approversOf(entry, run.actorId))
  } else if (entry.kind === "uncertain_effect" && entry.idempotencyKey !== undefined) {
    out.exactRow("key", entry.idempotencyKey)
  }
  out.exactRow("why", entry.reason)
  out.exactRow({ text: "tool", style: "bold" }, entry.tool)
  out.jsonRow({ text: "arguments", style: "bold" }, entry.input)
  if (/\P{ASCII}/u.test(JSON.stringify(entry.input))) {
    out.exactRow({ text: "note", style: "yellow" }, "Some characters are not ASCII, and may only look like others")
  }
}

/** The commands that answer an entry. */
export const showAnswers = (out: Screen, suggest: Suggest, run: RunSnapshot, entry: Pending, now: number): void => {
  const args = [run.runId, entry.id]
  const who = entry.kind === "approval" && entry.terms.roles ? "--actor NAME --role ROLE" : "--actor NAME"
  const resolutions = isFinalStatus(run.status) ? ["done", "failed"] : ["done", "failed", "retry"]
  const commands = {
    approval: [suggest("approve", args, who), suggest("reject", args, `${who} --reason TEXT`)],
    uncertain_effect: resolutions.map((word) => suggest("settle", args, `${who} --as ${word}`)),
    question: [],
    callback: [],
    deferred_model: [suggest("settle", args, "--answer TEXT")]
  }
  out.line()
  for (const command of isExpired(entry, now) ? [suggest("resume", [run.runId])] : commands[entry.kind]) {
    out.line(`  ${command}`, "cyan")
  }
}
