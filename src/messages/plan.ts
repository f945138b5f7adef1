import type { Draft } from "../contract/AgentEvent.js"
import type { SendRequest } from "../contract/Commands.js"
import { stopBeforeModel } from "../lifecycle/budget.js"
import { isFinal, type State } from "../lifecycle/State.js"
import { type Answer, invalid, nothing, type Refusal, refused, type View } from "../plan/answers.js"

/** Where the budget allows no further model call, messages stay undelivered, and the outcome says so. */
export const deliveries = ({ undelivered, started, usage }: State): Array<Draft> =>
  undelivered.length === 0 || stopBeforeModel(started.budget, usage)
    ? []
    : undelivered.flatMap(({ messageId, stopped }) =>
        stopped === undefined ? ({ kind: "message.delivered", data: { messageId } } as const) : []
      )

export const send = ({ state, events, limits }: View, { actorId, messageId, text }: SendRequest): Answer<Refusal> => {
  const { runId, started, manifest, undelivered } = state
  if (actorId !== started.request.actorId) return refused("not_requester", "Only the requester can send to a run")
  if (started.parent) return invalid(`Run ${runId} is a subagent's. Send to run ${started.parent.rootId}`)
  const earlier = events.find(({ kind, data }) => kind === "message.received" && data.messageId === messageId)
  if (earlier?.kind === "message.received")
    return earlier.data.text === text ? nothing : invalid(`Message ${messageId} has been sent with another text`)
  if (isFinal(state) || state.cancelRequest)
    return refused("run_ended", `Run ${runId} has ended, or is being cancelled`)
  if (!manifest.capabilities.includes("history"))
    return invalid(`Provider ${manifest.provider} cannot take a message in mid-run, since it lacks history`)
  if (undelivered.length >= limits.maxWaitingMessages)
    return refused("run_busy", `${undelivered.length} messages are undelivered (limits.maxWaitingMessages)`)
  return { drafts: [{ kind: "message.received", data: { messageId, actorId, text } }] }
}
