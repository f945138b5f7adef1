import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Json } from "../../index.js"
import { approvalsOf, demandKind, hasVoted, objectionTo } from "../approvals.js"
import { askForVerdict, type Remarks } from "../asking.js"
import { refusal, usageError } from "../exit.js"
import { Host } from "../Host.js"
import { type Approval, showPending } from "../output/pending.js"
import { define, type Leaf } from "../parse/define.js"
import { flag, jsonValue, option, optionalArgument, text } from "../parse/params.js"
import { confirm } from "../prompt.js"
import { actor, andResume, json, roles, runId, storeParams } from "../setup/settings.js"
import { type Answering, answering } from "./answering.js"

type Verdict = "approve" | "reject"

interface Decision extends Answering {
  readonly verdict: Verdict
  readonly remarks: Remarks
  readonly input: Json | undefined
  readonly json: boolean
}

const record = Effect.fnUntraced(function* (decision: Decision, pendingId: string) {
  const { workspace, actor, run, verdict, remarks, input } = decision
  const { tenantId, runId } = run
  const { out } = yield* Host
  yield* workspace.harness.decide({ ...actor, ...remarks, tenantId, runId, pendingId, verdict, input })
  if (decision.json) return
  out.line(`${verdict === "approve" ? "Approved" : "Rejected"} as ${actor.actorId}`, "green")
  const entry = approvalsOf(run).find(({ id }) => id === pendingId)
  if (entry) out.exactRow("call", `${entry.tool} ${JSON.stringify(input ?? entry.input)}`)
  if (input !== undefined) out.exactRow("next", "Policy judges the edited call when the run goes on, and may ask again")
})

const askAbout = Effect.fnUntraced(function* (decision: Decision, entry: Approval) {
  const { workspace, actor, run, verdict, remarks } = decision
  const { out } = yield* Host
  if (verdict === "approve") {
    const answered = yield* askForVerdict(workspace, actor, run, entry, remarks)
    if (answered) out.line("Recorded.", "green")
    return answered
  }
  showPending(out, run, entry, yield* Clock.currentTimeMillis)
  out.line()
  return (yield* confirm(`Reject as ${actor.actorId}?`)) && (yield* Effect.as(record(decision, entry.id), true))
})

const decide = Effect.fnUntraced(function* (decision: Decision, id: string | undefined, all: boolean) {
  const { run, actor, verdict } = decision
  yield* demandKind(run, id, "approval")
  const entries = approvalsOf(run).filter((entry) => id === undefined || entry.id === id)
  const now = yield* Clock.currentTimeMillis
  const objections = entries.map((entry) => (verdict === "approve" ? objectionTo(actor, run, entry, now) : undefined))
  const open = entries.filter((_, index) => objections[index] === undefined)
  const first = objections.findIndex(Boolean)
  const [objected, objection] = [entries[first], objections[first]]
  // With --all, either every call is approved or none is.
  if (objected && objection && (all || open.length === 0)) {
    if (id === undefined && !all) return yield* refusal(objection)
    // The harness is asked all the same, so that it records the attempt.
    yield* Effect.catchTag(record(decision, objected.id), "DecisionRefused", () => refusal(objection))
  }

  if (id !== undefined) return yield* Effect.as(record(decision, id), [id])
  if (open.length === 0) return yield* refusal(`Run ${run.runId} waits for no approval. Its status is ${run.status}`)
  const unanswered = open.filter((entry) => verdict === "reject" || all || !hasVoted(actor, entry))
  if (unanswered.length === 0)
    return yield* refusal(`${actor.actorId} has already approved, and someone else has to as well`)
  if (!all && (decision.json || !(yield* Host).interactive)) {
    return yield* usageError(`Name the approval (${open.map(({ id }) => id).join(", ")}), or give --all`)
  }
  const answered = yield* Effect.filter(unanswered, (entry) =>
    all ? Effect.as(record(decision, entry.id), true) : askAbout(decision, entry)
  )
  return answered.map(({ id }) => id)
})

const command = (verdict: Verdict, summary: string, reason: string): Leaf =>
  define(
    { name: verdict, summary, details: ["With no id, a terminal shows each of the run's approvals and asks."] },
    {
      runId,
      id: optionalArgument("id", "The approval's id, which stands for one exact call"),
      ...storeParams,
      actor,
      roles,
      reason: option("reason", text("TEXT"), reason),
      note: option("note", text("TEXT"), "Recorded, and never told to the model"),
      input: option("input", jsonValue, "With an id: approve this input instead. Only editable fields may differ"),
      all: flag("all", "Answer all of the run's approvals, without being shown them first"),
      andResume,
      json
    },
    ({ id, all, reason, note, input, ...given }) => {
      if (id !== undefined && all) return usageError("Give an approval's id or --all, not both")
      if (input !== undefined && (id === undefined || verdict === "reject")) {
        return usageError("--input goes with `approve` and the id of one approval")
      }
      const recordsText = [reason, note, input].some((text) => text !== undefined) || (id === undefined && !all)
      const decision = { verdict, remarks: { reason, note }, input, json: given.json }
      return answering({ ...given, recordsText }, (context) => decide({ ...context, ...decision }, id, all))
    }
  )

export const approve: Leaf = command("approve", "Approve a call that waits", "Recorded with the approval")
export const reject: Leaf = command("reject", "Reject a call that waits", "Recorded, and told to the model")
