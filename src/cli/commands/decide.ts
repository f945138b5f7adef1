import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { approvalsOf, askForVerdict, objectionTo } from "../approvals.js"
import { refusal, usageError } from "../exit.js"
import { Host } from "../Host.js"
import { type Approval, showPending } from "../output/pending.js"
import { define, type Leaf } from "../parse/define.js"
import { flag, option, optionalArgument, text } from "../parse/params.js"
import { confirm } from "../prompt.js"
import { actor, andResume, json, roles, runId, storeParams } from "../setup/settings.js"
import { type Answering, answering } from "./answering.js"

type Verdict = "approve" | "reject"

interface Decision extends Answering {
  readonly verdict: Verdict
  readonly reason: string | undefined
  readonly json: boolean
}

const record = Effect.fnUntraced(function* (decision: Decision, pendingId: string) {
  const { workspace, actor, run, verdict, reason } = decision
  const { out } = yield* Host
  yield* workspace.harness.decide({ ...actor, tenantId: run.tenantId, runId: run.runId, pendingId, verdict, reason })
  if (decision.json) return
  out.line(`${verdict === "approve" ? "Approved" : "Rejected"} as ${actor.actorId}`, "green")
  const entry = approvalsOf(run).find(({ id }) => id === pendingId)
  if (entry) out.exactRow("call", `${entry.tool} ${JSON.stringify(entry.input)}`)
})

const askAbout = Effect.fnUntraced(function* (decision: Decision, entry: Approval) {
  const { workspace, actor, run, verdict, reason } = decision
  const { out } = yield* Host
  if (verdict === "approve") {
    const answered = yield* askForVerdict(workspace, actor, run, entry, reason)
    if (answered) out.line("Recorded.", "green")
    return answered
  }
  showPending(out, run, entry, yield* Clock.currentTimeMillis)
  out.line()
  return (yield* confirm(`Reject as ${actor.actorId}?`)) && (yield* Effect.as(record(decision, entry.id), true))
})

const decide = Effect.fnUntraced(function* (decision: Decision, id: string | undefined, all: boolean) {
  const { run, actor, verdict } = decision
  if (run.pending.some((entry) => entry.id === id && entry.kind !== "approval")) {
    return yield* refusal(`${id} is not an approval. Answer it with \`effect-harness settle\``)
  }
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
  if (!all && (decision.json || !(yield* Host).interactive)) {
    return yield* usageError(`Name the approval (${open.map(({ id }) => id).join(", ")}), or give --all`)
  }
  const answered = yield* Effect.filter(open, (entry) =>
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
      all: flag("all", "Answer all of the run's approvals, without being shown them first"),
      andResume,
      json
    },
    ({ id, all, reason, ...given }) =>
      id !== undefined && all
        ? usageError("Give an approval's id or --all, not both")
        : answering(given, (context) => decide({ ...context, verdict, reason, json: given.json }, id, all))
  )

export const approve: Leaf = command("approve", "Approve a call that waits", "Recorded with the approval")
export const reject: Leaf = command("reject", "Reject a call that waits", "Recorded, and told to the model")
