import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { isJsonObject } from "../contract/Json.js"
import type { Harness, Json, Pending, RunSnapshot } from "../index.js"
import { type CliError, refusal } from "./exit.js"
import { Host } from "./Host.js"
import { type Approval, isExpired, type Question, rolesNow, showArguments, showPending } from "./output/pending.js"
import { jsonValue } from "./parse/params.js"
import { ask, choose } from "./prompt.js"
import type { Workspace } from "./setup/Workspace.js"

export interface Actor {
  readonly actorId: string
  readonly roles: ReadonlyArray<string>
}

export const approvalsOf = (run: RunSnapshot): Array<Approval> =>
  run.pending.filter((entry) => entry.kind === "approval")

/** Why the harness would refuse this actor's approval. It only spares a question; the harness still decides. */
export const objectionTo = (actor: Actor, run: RunSnapshot, entry: Approval, now: number): string | undefined => {
  const roles = rolesNow(entry, now)
  if (isExpired(entry, now)) return "The approval has expired. Resume the run, and it goes on without this call"
  if (actor.actorId === run.actorId && !entry.terms.allowSelfApproval) {
    return `${actor.actorId} requested this run, so someone else has to approve. --actor says who is acting`
  }
  if (roles === undefined || roles.some((role) => actor.roles.includes(role))) return undefined
  return `Approving this takes the role ${roles.join(" or ")}. --role says which you have`
}

export const hasVoted = ({ actorId }: Actor, { votes = [] }: Approval): boolean =>
  votes.some((vote) => vote.actorId === actorId)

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

const commandFor: Readonly<Record<Pending["kind"], string>> = {
  approval: "is an approval. Answer it with `effect-harness approve` or `reject`",
  uncertain_effect: "is an uncertain write. Answer it with `effect-harness settle`",
  deferred_model: "is a deferred model call. Answer it with `effect-harness settle`",
  question: "is a question. Answer it with `effect-harness answer`",
  callback: "waits for a callback. Answer it with `effect-harness answer` and its token"
}

/** Names the right command, if the entry is of none of these kinds. */
export const demandKind = (
  run: RunSnapshot,
  id: string | undefined,
  ...kinds: ReadonlyArray<Pending["kind"]>
): Effect.Effect<void, CliError> => {
  const other = run.pending.find((entry) => entry.id === id && !kinds.includes(entry.kind))
  return other ? refusal(`${id} ${commandFor[other.kind]}`) : Effect.void
}
