import { describeStop } from "../../display/events.js"
import { plural } from "../../display/figures.js"
import type { RunOutcome, RunSnapshot } from "../../index.js"
import type { Suggest } from "../setup/suggest.js"
import { showAnswers, showPending } from "./pending.js"
import type { Screen } from "./Screen.js"
import { describeUsage, statusStyles } from "./wording.js"

const showEnding = (out: Screen, outcome: RunOutcome, alreadyShown: string | undefined): void => {
  if (outcome.status === "succeeded" && outcome.output !== alreadyShown) {
    if (typeof outcome.output === "string") out.row("output", outcome.output)
    else out.jsonRow("output", outcome.output)
  }
  if (outcome.status === "failed") out.exactRow("error", `${outcome.error._tag}: ${outcome.error.message}`)
  if (outcome.status === "limited") out.row("reason", describeStop(outcome.stopReason))
  if (outcome.status === "cancelled" && outcome.reason) out.exactRow("reason", outcome.reason)
  for (const { text, stopped } of outcome.undelivered ?? []) {
    out.exactRow({ text: "unread", style: "yellow" }, stopped ? `${text} (a guard stopped it: ${stopped})` : text)
  }
}

const isAbandoned = ({ status, queued, leaseExpiresAt }: RunSnapshot, now: number): boolean =>
  status === "running" && !queued && (leaseExpiresAt === undefined || Date.parse(leaseExpiresAt) <= now)

const stateOf = (run: RunSnapshot, now: number): string => {
  const { status, pending } = run
  if (run.stalled !== undefined) return "cannot go on"
  if (run.queued) return "waits its turn to start"
  return {
    running: isAbandoned(run, now) ? "has no process working on it" : "is running",
    waiting_for_approval: pending.length > 0 ? `waits for ${plural(pending.length, "answer")}` : "is ready to resume",
    succeeded: "succeeded",
    failed: "failed",
    cancelled: "was cancelled",
    limited: `stopped at ${run.outcome?.status === "limited" && run.outcome.stopReason === "quota" ? "a quota" : "its budget"}`
  }[status]
}

/** Where a run stands, and the command that takes it further. */
export const showStanding = (out: Screen, suggest: Suggest, run: RunSnapshot, now: number, lastText?: string): void => {
  out.line()
  out.line(`Run ${run.runId} ${stateOf(run, now)}`, statusStyles[run.status])
  if (run.outcome) showEnding(out, run.outcome, lastText)
  if (run.stalled !== undefined) out.exactRow("why", run.stalled)
  out.row("usage", describeUsage(run.usage))
  for (const entry of run.pending) {
    showPending(out, run, entry, now)
    showAnswers(out, suggest, run, entry, now)
  }
  if (run.rootId !== undefined) {
    out.exactRow("part of", `run ${run.rootId}, which takes it further`)
    return
  }
  if (run.status === "failed" || run.status === "limited") {
    out.line()
    out.line(`  ${suggest("retry", [run.runId])}`, "cyan")
  }
  const isAnswered = run.status === "waiting_for_approval" && run.pending.length === 0
  if (isAnswered || isAbandoned(run, now)) {
    out.line()
    out.line(`  ${suggest(isAnswered ? "resume" : "recover", [run.runId])}`, "cyan")
  }
}
