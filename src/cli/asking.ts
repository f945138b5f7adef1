import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { isJsonObject } from "../contract/Json.js"
import type { Harness, Json, Pending, RunSnapshot } from "../index.js"
import { hasVoted, objectionTo } from "./approvals.js"
import { Host } from "./Host.js"
import { type Approval, isExpired, type Question, showArguments, showPending } from "./output/pending.js"
import { jsonValue } from "./parse/params.js"
import { ask, choose } from "./prompt.js"
import type { Actor } from "./setup/settings.js"
import type { Workspace } from "./setup/Workspace.js"

/** Asks for each field that is editable, or holds one that is. Text is typed as it is, and anything else as JSON. */
const askForEdit = Effect.fnUntraced(function* (input: Json, editable: ReadonlyArray<string>) {
  const { out } = yield* Host
  const edited = new Map(Object.entries(isJsonObject(input) ? input : {}))
  for (const field of new Set(editable.map((path) => path.replace(/\..*/s, "")))) {
    while (true) {
      const typed = yield* ask(`New ${field}, or Enter to keep it:`)
      if (!typed) break
      const value = typeof edited.get(field) === "string" ? typed : jsonValue.read(typed)
      if (value === undefined) out.line(`That is not ${jsonValue.expected}.`, "red")
      else {
        edited.set(field, value)
        break
      }
    }
  }
  return Object.fromEntries(edited) as Json
})

/** What goes into the record beside a verdict. */
export type Remarks = Pick<Harness.DecideRequest, "reason" | "note">

/** Shows an approval, asks for a verdict and records it. Gives false if the person leaves it for later. */
export const askForVerdict: (
  workspace: Workspace,
  actor: Actor,
  run: RunSnapshot,
  entry: Approval,
  remarks?: Remarks
) => Effect.Effect<boolean, Harness.AnswerError, Host> = Effect.fnUntraced(function* (
  { harness, tenantId },
  actor,
  run,
  entry,
  { reason, note } = {}
) {
  const { out } = yield* Host
  const { editable } = entry.terms
  const decision = { ...actor, tenantId, runId: run.runId, pendingId: entry.id, note }
  showPending(out, run, entry, yield* Clock.currentTimeMillis)
  let input: Json | undefined
  while (true) {
    out.line()
    const question = `Approve as ${actor.actorId}? [y]es, [n]o, ${editable ? "[e]dit, " : ""}or Enter for later:`
    const word = yield* choose(question, editable ? ["yes", "no", "edit", "later"] : ["yes", "no", "later"])
    if (word === undefined || word === "later") return false
    if (word === "yes")
      return yield* Effect.as(harness.decide({ ...decision, verdict: "approve", reason, input }), true)
    if (word === "no") {
      const why = (yield* ask("Why not? The model is told:")) || undefined
      return yield* Effect.as(harness.decide({ ...decision, verdict: "reject", reason: why }), true)
    }
    input = yield* askForEdit(input ?? entry.input, editable ?? [])
    showArguments(out, input)
  }
})

/** Shows a question, and records what is typed. Gives false if the person leaves it for later. */
export const askForAnswer: (
  workspace: Workspace,
  actor: Actor,
  run: RunSnapshot,
  entry: Question
) => Effect.Effect<boolean, Harness.AnswerError, Host> = Effect.fnUntraced(function* (workspace, actor, run, entry) {
  const { harness, tenantId } = workspace
  const { out } = yield* Host
  showPending(out, run, entry, yield* Clock.currentTimeMillis)
  out.line()
  const output = yield* ask("Your answer, or Enter for later:")
  if (output) yield* harness.answer({ ...actor, tenantId, runId: run.runId, pendingId: entry.id, output })
  return Boolean(output)
})

/** Puts an entry to this actor, if it is theirs to answer at a prompt. */
export const askIfTheirs = (
  workspace: Workspace,
  actor: Actor,
  run: RunSnapshot,
  entry: Pending
): Effect.Effect<unknown, Harness.AnswerError, Host> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) => {
    if (entry.kind === "approval" && !objectionTo(actor, run, entry, now) && !hasVoted(actor, entry)) {
      return askForVerdict(workspace, actor, run, entry)
    }
    const isAsked = entry.kind === "question" && actor.actorId === run.actorId && !isExpired(entry, now)
    return isAsked ? askForAnswer(workspace, actor, run, entry) : Effect.succeed(false)
  })
