import { rolesAfter } from "../../approvals/votes.js"
import { isFinalStatus } from "../../contract/Identity.js"
import type { Json, Pending, RunSummary } from "../../index.js"
import { expiryOf } from "../../lifecycle/pending.js"
import { describeOrigin, type Origins } from "../../trust/contract.js"
import type { Suggest } from "../setup/suggest.js"
import type { Screen } from "./Screen.js"
import { shellWord } from "./shellWord.js"
import { moment } from "./wording.js"

export type Approval = Extract<Pending, { kind: "approval" }>
export type Question = Extract<Pending, { kind: "question" }>

export const isExpired = (entry: Pending, now: number): boolean => expiryOf(entry) <= now

export const rolesNow = ({ terms, since }: Approval, now: number): ReadonlyArray<string> | undefined =>
  rolesAfter(terms, now - Date.parse(since))

export const describeVotes = ({ terms: { approvers = 1 }, votes = [] }: Approval): string =>
  `${votes.length} of ${approvers}${votes.length > 0 ? `: ${votes.map(({ actorId }) => actorId).join(", ")}` : ""}`

export const showOrigins = (out: Screen, origins: Origins = []): void => {
  for (const origin of origins) {
    out.exactRow(origin.trusted ? "trusted" : { text: "untrusted", style: "red" }, describeOrigin(origin))
  }
}

/** They are never cut short. */
export const showArguments = (out: Screen, input: Json): void => {
  out.jsonRow({ text: "arguments", style: "bold" }, input)
  if (/\P{ASCII}/u.test(JSON.stringify(input))) {
    out.exactRow({ text: "note", style: "yellow" }, "Some characters are not ASCII, and may only look like others")
  }
}

const showTerms = (out: Screen, entry: Approval, requester: string, now: number): void => {
  const { terms, since, edit } = entry
  const roles = rolesNow(entry, now)
  const who = `anyone${roles ? ` with the role ${roles.join(" or ")}` : ""}`
  out.exactRow("approver", terms.allowSelfApproval ? who : `${who} except ${requester}`)
  for (const tier of terms.escalate ?? []) {
    const from = new Date(Date.parse(since) + tier.after)
    if (roles && from.getTime() > now)
      out.exactRow("escalates", `to ${tier.roles.join(" or ")} at ${moment(from.toISOString())}`)
  }
  if (terms.approvers) out.exactRow("votes", describeVotes(entry))
  if (terms.editable) out.exactRow("editable", terms.editable.join(", "))
  if (edit)
    out.exactRow({ text: "edited", style: "yellow" }, `by ${edit.actorId}, from ${JSON.stringify(edit.proposed)}`)
}

const headings: Readonly<Record<Pending["kind"], readonly [waiting: string, expired?: string]>> = {
  approval: ["Approval needed", "Approval expired"],
  uncertain_effect: ["Unknown whether this write took effect"],
  question: ["Question for the requester", "Question expired"],
  callback: ["Waiting for a callback", "Callback expired"],
  deferred_model: ["Waiting for the model's answer"]
}

/** What is to be answered comes last, so that it stands next to the prompt. */
export const showPending = (out: Screen, run: RunSummary, entry: Pending, now: number): void => {
  const [waiting, expired] = headings[entry.kind]
  const expiry = expiryOf(entry)
  out.line()
  out.line(expiry <= now ? expired : waiting, "yellow")
  out.exactRow("run", `${run.runId}, agent ${run.agent}, requested by ${run.actorId}`)
  if (entry.child) out.exactRow("subagent", `${entry.child.agent}, in run ${entry.child.runId}`)
  out.row("task", run.task.replace(/\s+/g, " "))
  out.exactRow("id", entry.id)
  out.exactRow("since", moment(entry.since))
  if (Number.isFinite(expiry)) out.exactRow("expires", moment(new Date(expiry).toISOString()))
  if (entry.kind === "deferred_model") {
    if (entry.reference !== undefined) out.jsonRow("reference", entry.reference)
    return
  }
  if (entry.kind === "question") {
    if (entry.reason !== entry.question) out.exactRow({ text: "again", style: "yellow" }, entry.reason)
    out.row({ text: "question", style: "bold" }, entry.question)
    for (const choice of entry.choices ?? []) out.exactRow("choice", choice)
    return
  }
  if (entry.kind === "approval") showTerms(out, entry, run.actorId, now)
  if (entry.kind === "uncertain_effect" && entry.idempotencyKey !== undefined) out.exactRow("key", entry.idempotencyKey)
  out.exactRow("why", entry.reason)
  if (entry.kind === "approval") showOrigins(out, entry.origins)
  if (entry.summary) out.exactRow({ text: "summary", style: "bold" }, entry.summary)
  out.exactRow({ text: "tool", style: "bold" }, entry.tool)
  showArguments(out, entry.input)
}

/** The commands that answer an entry. */
export const showAnswers = (out: Screen, suggest: Suggest, run: RunSummary, entry: Pending, now: number): void => {
  const args = [run.runId, entry.id]
  const terms = "terms" in entry ? entry.terms : undefined
  const who = terms?.roles ? "--actor NAME --role ROLE" : "--actor NAME"
  const resolutions = isFinalStatus(run.status) ? ["done", "failed"] : ["done", "failed", "retry"]
  const edit = terms?.editable ? [suggest("approve", args, `${who} --input JSON`)] : []
  const commands: Record<Pending["kind"], ReadonlyArray<string>> = {
    approval: [suggest("approve", args, who), ...edit, suggest("reject", args, `${who} --reason TEXT`)],
    uncertain_effect: resolutions.map((word) => suggest("settle", args, `${who} --as ${word}`)),
    question: [suggest("answer", args, `--actor ${shellWord(run.actorId)} --text TEXT`)],
    callback: [`HARNESS_CALLBACK_TOKEN=TOKEN ${suggest("answer", [], "--output JSON")}`],
    deferred_model: [suggest("settle", args, "--answer TEXT")]
  }
  out.line()
  for (const command of isExpired(entry, now) ? [suggest("resume", [run.runId])] : commands[entry.kind]) {
    out.line(`  ${command}`, "cyan")
  }
}
