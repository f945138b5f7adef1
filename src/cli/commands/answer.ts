import * as Effect from "effect/Effect"
import { unknownCallback } from "../../waits/answer.js"
import { runNamedBy } from "../../waits/token.js"
import { demandKind } from "../approvals.js"
import { askForAnswer } from "../asking.js"
import { refusal, usageError } from "../exit.js"
import { Host } from "../Host.js"
import { define, type Leaf } from "../parse/define.js"
import { jsonValue, option, optionalArgument, text } from "../parse/params.js"
import { actor, andResume, json, setting, storeParams } from "../setup/settings.js"
import { textOf } from "../setup/text.js"
import { type Answering, answering, type Given } from "./answering.js"

type Common = Omit<Given, "runId">

const answerQuestion = Effect.fnUntraced(function* (
  { workspace, actor, run }: Answering,
  id: string | undefined,
  output: string | undefined
) {
  const { tenantId, runId } = run
  yield* demandKind(run, id, "question")
  const questions = run.pending
    .filter((entry) => entry.kind === "question")
    .filter((entry) => (id ?? entry.id) === entry.id)
  const ids = id === undefined ? questions.map((entry) => entry.id) : [id]
  const [pendingId] = ids
  if (pendingId === undefined || (output === undefined && questions.length === 0)) {
    return yield* refusal(`Run ${runId} waits for no ${id ? "such " : ""}question. Its status is ${run.status}`)
  }
  if (output === undefined) {
    const answered = yield* Effect.filter(questions, (entry) => askForAnswer(workspace, actor, run, entry))
    return answered.map((entry) => entry.id)
  }
  if (ids.length > 1) return yield* usageError(`Name the question: ${ids.join(", ")}`)
  yield* workspace.harness.answer({ ...actor, tenantId, runId, pendingId, output })
  return ids
})

const answerCallback = Effect.fnUntraced(function* (common: Common, givenToken: string | undefined, result: string) {
  const token = (yield* setting(givenToken, "HARNESS_CALLBACK_TOKEN"))?.trim()
  if (token === undefined) return yield* usageError("A callback needs its token. Set HARNESS_CALLBACK_TOKEN")
  const output = jsonValue.read(yield* textOf(result, "output"))
  if (output === undefined) return yield* usageError(`--output takes ${jsonValue.expected}`)
  const key = runNamedBy(token)
  if (key === undefined) return yield* unknownCallback()
  return yield* answering({ ...common, tenant: key.tenantId, runId: key.runId }, ({ workspace }) =>
    Effect.as(workspace.harness.answer({ token, output }), undefined)
  )
})

export const answer: Leaf = define(
  {
    name: "answer",
    summary: "Answer an agent's question, or give the result of a callback",
    details: [
      "A question is answered by its requester, with --text or at a prompt.",
      "A callback takes --output and no run, since its token names that."
    ]
  },
  {
    runId: optionalArgument("run", "The run that asks"),
    id: optionalArgument("id", "The question's id, if the run has several"),
    text: option("text", text("TEXT"), 'The answer to a question, or "-" for standard input'),
    output: option("output", text("JSON"), 'The result of a callback, or "-" for standard input'),
    token: option("token", text("TOKEN"), "Other users of this machine can see it here [HARNESS_CALLBACK_TOKEN]"),
    ...storeParams,
    actor,
    andResume,
    json
  },
  Effect.fnUntraced(function* ({ runId, id, text, output, token, ...given }) {
    const { interactive } = yield* Host
    const common = { ...given, roles: [], recordsText: true }
    if (output !== undefined && runId === undefined && text === undefined)
      return yield* answerCallback(common, token, output)
    if (runId === undefined || output !== undefined || token !== undefined) {
      return yield* usageError("Give a run and --text for a question, or else only --output for a callback")
    }
    if (text === undefined && (given.json || !interactive)) return yield* usageError("Give the answer with --text")
    const typed = text && (yield* textOf(text, "answer"))
    return yield* answering({ ...common, runId }, (context) => answerQuestion(context, id, typed))
  })
)
