import type { Draft } from "../contract/AgentEvent.js"
import type { Delta, OutputPart } from "../contract/Message.js"
import type { State } from "../lifecycle/State.js"
import type { FactOf, Known, Plan, Question, Setup } from "../plan/types.js"
import { leavesOf } from "../trust/paths.js"

type Check = Omit<Extract<Question, { readonly _tag: "Guard" }>, "_tag">

const guards = (setup: Setup, side: "input" | "output"): boolean => (setup.guards?.[side]?.length ?? 0) > 0

/** Asks, and then records the verdict. */
const check = (known: Known, question: Check): Plan => {
  const verdict = known.guarded.get(question.key)
  if (verdict === undefined) return { next: { _tag: "Guard", ...question } }
  return { drafts: verdict === "seen" ? [] : [{ kind: "guard.decided", data: verdict }] }
}

export const checkTask = (setup: Setup, state: State, known: Known): Plan | undefined =>
  guards(setup, "input") && !state.taskPassed
    ? check(known, { key: "task", about: { subject: "task" }, texts: [state.started.request.task] })
    : undefined

export const checkMessages = (setup: Setup, { undelivered }: State, known: Known): Plan | undefined => {
  const message = undelivered.find(({ passed, stopped }) => !passed && stopped === undefined)
  if (message === undefined || !guards(setup, "input")) return undefined
  const { messageId, text } = message
  return check(known, { key: `message ${messageId}`, about: { subject: "message", messageId }, texts: [text] })
}

const deltasOf = (part: OutputPart): Array<Delta> => {
  if (part.type === "text" || part.type === "refusal") return [{ kind: "text.delta", text: part.text }]
  return part.type === "reasoning" ? [{ kind: "reasoning.delta", text: part.text }] : []
}

const wordsOf = (setup: Setup, output: ReadonlyArray<OutputPart>): { texts: Array<string>; deltas: Array<Delta> } => {
  const deltas = output.flatMap(deltasOf)
  const joined = (kind: Delta["kind"]): string =>
    deltas.map((delta) => (delta.kind === kind ? delta.text : "")).join("")
  // Not as JSON, whose escapes would hide a word from a guard.
  const questions = output.flatMap((part) =>
    part.type === "tool-call" && setup.tools.get(part.name)?.role?.kind === "question"
      ? leavesOf(part.input, () => false).join("\n")
      : []
  )
  const texts = [joined("reasoning.delta"), ...questions, joined("text.delta")].filter((text) => text !== "")
  return { texts, deltas }
}

/** `settle` has no agent, so the next owner puts a deferred response to the guards, before it acts on any of it. */
export const checkSettled = (setup: Setup, { unguarded, usage }: State, known: Known): Plan | undefined => {
  const { texts } = wordsOf(setup, unguarded && guards(setup, "output") ? unguarded : [])
  const key = `settled ${usage.steps}`
  return texts.length === 0 || known.guarded.get(key) === "seen"
    ? undefined
    : check(known, { key, about: { subject: "output" }, texts })
}

/** A response's record, after its verdict. One that is stopped is charged, and nothing that it said is kept. */
export const checkResponse = (setup: Setup, state: State, known: Known, draft: Draft): Plan => {
  const recorded: Plan = { drafts: [draft], quotes: true, takesFact: true }
  if (draft.kind !== "model.completed" || !guards(setup, "output")) return recorded
  const { step, output } = draft.data
  if (state.steps.some((open) => open.step === step && open.nested)) return recorded
  const { texts, deltas } = wordsOf(setup, output)
  if (texts.length === 0) return recorded
  const key = `step ${step}`
  const { drafts, next } = check(known, { key, about: { subject: "output" }, texts, deltas })
  if (drafts === undefined) return { next }
  const verdict = known.guarded.get(key)
  const emptied: Draft = { kind: draft.kind, data: { ...draft.data, output: [], finishReason: "content-filter" } }
  return { ...recorded, drafts: [...drafts, verdict !== "seen" && verdict?.verdict === "stop" ? emptied : draft] }
}

/** A provider's output need not be its model's last words. Its pass is not recorded, since the run's end says that. */
export const checkOutput = (
  setup: Setup,
  state: State,
  known: Known,
  { data }: FactOf<"run.completed">
): Plan | undefined => {
  if (!guards(setup, "output")) return undefined
  const key = `output ${state.usage.steps} ${state.rejectedOutputs}`
  const verdict = known.guarded.get(key)
  if (verdict === "seen" || verdict?.verdict === "pass") return undefined
  const text = typeof data.output === "string" ? data.output : JSON.stringify(data.output)
  return check(known, { key, about: { subject: "output" }, texts: [text] })
}
