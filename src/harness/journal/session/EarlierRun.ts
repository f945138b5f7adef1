import type { StepsSummary, TurnsSummary } from "../../../compaction/contract.js"
import { densityIn } from "../../../compaction/sizes.js"
import { stepsSummaryIn, turnsSummaryIn, withStepsSummarised } from "../../../compaction/summaries.js"
import type { AgentEvent } from "../../../contract/AgentEvent.js"
import { messagesTokens } from "../../../contract/estimate.js"
import type { HistoryCut } from "../../../contract/HistoryCut.js"
import type { FinishReason, Message } from "../../../contract/Message.js"
import { FORMAT, predatesPrivateSessions } from "../../../lifecycle/format.js"
import { lateAnswersIn } from "../../../lifecycle/lateAnswers.js"
import type { State } from "../../../lifecycle/State.js"
import type { StoredRun } from "../../../store/RunStore.js"
import { detachedTranscriptOf } from "./serverState.js"
import { type Write, writesOf } from "./writes.js"

/** `invalid` and `refused` say that the prompt was at fault. `unexplained` may mean that too, as a guardrail's error does. */
type Ending = "succeeded" | "limited" | "overflowed" | "invalid" | "refused" | "unexplained" | "guarded" | "stopped"

/** What a session's later turns need from a run. */
export interface EarlierRun extends Pick<State, "runId" | "manifest" | "reference"> {
  readonly sessionId: string | undefined
  readonly actorId: string
  readonly session: "private" | "shared" | "unstated"
  /** The run that it goes on from, and whose whole conversation its transcript holds. */
  readonly continues: string | undefined
  readonly replaces: string | undefined
  /** Set where the run after it has taken its place. */
  readonly replaced?: boolean | undefined
  /** Of its last entry. */
  readonly hash: string
  readonly ending: Ending
  /** Whether the model took any of its prompts. */
  readonly answered: boolean
  readonly model: string | undefined
  readonly cut: HistoryCut | undefined
  readonly turnsSummary: TurnsSummary | undefined
  readonly stepsSummary: StepsSummary | undefined
  readonly density: number | undefined
  /** With its summarised steps left out. */
  readonly transcript: ReadonlyArray<Message>
  readonly tokens: number
  readonly writes: ReadonlyArray<Write>
  /** When it began, and when one of its writes was last settled after its end. */
  readonly startedAt: number
  readonly settledAt?: number | undefined
  readonly storedLength: number
}

export const lastCutIn = (events: ReadonlyArray<AgentEvent>): HistoryCut | undefined =>
  events.findLast((event) => event.kind === "history.cut")?.data

export const firstModelIn = (events: ReadonlyArray<AgentEvent>): string | undefined =>
  events.find((event) => event.kind === "model.started")?.data.model

const isRefusal = (reason: FinishReason | undefined): boolean => reason === "refusal" || reason === "content-filter"

const endingOf = ({ phase, lastResponse }: State): Ending => {
  if (phase._tag === "Succeeded") return "succeeded"
  if (phase._tag === "Failed" && phase.error._tag === "GuardStopped") return "guarded"
  if (isRefusal(lastResponse?.finishReason)) return "refused"
  if (phase._tag !== "Failed") return phase._tag === "Limited" ? "limited" : "stopped"
  if (phase.error._tag !== "ModelError") return phase.error._tag === "ProviderError" ? "unexplained" : "stopped"
  switch (phase.error.reason) {
    case "context_length":
      return "overflowed"
    case "invalid_request":
      return "invalid"
    case "refusal":
    case "content_filter":
      return "refused"
    case "unknown":
      return "unexplained"
    default:
      return "stopped"
  }
}

/** Of a run that has been verified. */
export const readingOf = (stored: StoredRun, state: State, events: ReadonlyArray<AgentEvent>): EarlierRun => {
  const { sessionId, actorId, sharedSession, replaces } = state.started.request
  const stated = sharedSession ? "shared" : "private"
  const answers = lateAnswersIn(events)
  const whole = detachedTranscriptOf(events)
  const stepsSummary = stepsSummaryIn(events)
  const transcript = withStepsSummarised(whole, stepsSummary)
  return {
    runId: state.runId,
    manifest: state.manifest,
    reference: state.reference,
    sessionId,
    actorId,
    session: predatesPrivateSessions(stored.entries[0]?.format ?? FORMAT) ? "unstated" : stated,
    continues: state.started.continues?.runId,
    replaces,
    hash: stored.entries.at(-1)?.hash ?? "",
    ending: endingOf(state),
    answered: whole.some((message) => message.role === "assistant" && !isRefusal(message.finishReason)),
    model: firstModelIn(events),
    cut: lastCutIn(events),
    turnsSummary: turnsSummaryIn(events),
    stepsSummary,
    density: densityIn(events),
    transcript,
    tokens: messagesTokens(transcript),
    writes: writesOf(events),
    startedAt: Date.parse(events[0]?.occurredAt ?? ""),
    settledAt: answers.map(({ occurredAt }) => Date.parse(occurredAt)).at(-1),
    storedLength: stored.entries.reduce((sum, { body }) => sum + body.length, 0)
  }
}
