import * as Effect from "effect/Effect"
import type { StepsSummary } from "../../compaction/contract.js"
import type { Gauge } from "../../compaction/Gauge.js"
import { stepsSummaryIn, withStepsSummarised } from "../../compaction/summaries.js"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import type { Checkpoint } from "../../contract/Checkpoint.js"
import { textTokens } from "../../contract/estimate.js"
import type { Json } from "../../contract/Json.js"
import type { Message } from "../../contract/Message.js"
import { specsOf } from "../../contract/Tool.js"
import { digest } from "../../lifecycle/digest.js"
import { checkpointIdOf } from "../../lifecycle/ids.js"
import { noTokens } from "../../lifecycle/steps.js"
import type { Action, FactOf } from "../../plan/types.js"
import { modelsOf } from "../../provider/models.js"
import type { Input } from "../../provider/Provider.js"
import { droppedFor } from "../journal/dropped.js"
import type { Journal } from "../journal/Journal.js"
import type { Room } from "../journal/session/choose.js"
import { type History, historyFrom } from "../journal/session/history.js"
import { type Loaded, loadSinceCut, noRuns } from "../journal/session/load.js"
import { detached, detachedTranscriptOf } from "../journal/session/serverState.js"
import type { Read } from "../journal/session/walk.js"
import type { Driver } from "./Driver.js"

export type Open = Extract<Action, { readonly _tag: "OpenProvider" }>

/** What a provider is opened with, and what has to be recorded about that. */
export interface Opening {
  readonly input: Input
  readonly overhead: number
  readonly checkpoint: Checkpoint | undefined
  readonly drafts: FactOf<"provider.opened">["drafts"]
  /** Where the agent has a `context`. */
  readonly gauge?: Gauge | undefined
}

/** All that a prompt can be made of. */
export interface Past {
  readonly events: ReadonlyArray<AgentEvent>
  /** This run's whole conversation. */
  readonly transcript: ReadonlyArray<Message>
  readonly stepsSummary: StepsSummary | undefined
  readonly loaded: Loaded
  readonly room: Room
}

/** The session's earlier runs and this run's own conversation, as they are shown. */
export interface Prompt {
  readonly history: History
  readonly overhead: number
  readonly own: ReadonlyArray<Message>
}

/** The tokens that every prompt has besides its messages. */
export const overheadOf = ({
  instructions,
  tools,
  outputSchema
}: Pick<Input, "instructions" | "tools" | "outputSchema">): number =>
  textTokens(instructions + JSON.stringify(tools) + (outputSchema ? JSON.stringify(outputSchema) : ""))

const definitionOf = <R>({ agent, journal }: Driver<R>): Pick<Input, "instructions" | "tools" | "outputSchema"> => ({
  instructions: [agent.instructions, ...[journal.state.started.request.constraints ?? []].flat()].join("\n\n"),
  tools: specsOf(agent.tools),
  outputSchema: agent.output.jsonSchema
})

/** A history has to fit the smallest of the provider's models, and the dearest. */
const limitsOf = <R>({ journal, provider }: Driver<R>): Effect.Effect<Pick<Room, "window" | "affordable">> =>
  Effect.map(Effect.forEach(modelsOf(provider), journal.env.prices.listingOf), (listings) => {
    const { maxCostUsd } = journal.state.started.budget
    const windows = listings.flatMap(({ window }) => window ?? [])
    const rates = listings.map(
      ({ costOf }) => (costOf?.({ ...noTokens, inputTokens: 1_000 }, journal.now()) ?? 0) / 1_000
    )
    const rate = Math.max(...rates)
    return {
      window: windows.length > 0 ? Math.min(...windows) : undefined,
      affordable: maxCostUsd === undefined || rate === 0 ? undefined : Math.floor(maxCostUsd / rate)
    }
  })

/** Takes this run's journal as it stands now, and reads the session's earlier runs from verified ones. */
export const loadPast = <R>(driver: Driver<R>): Read<Past> => {
  const { journal } = driver
  const events = journal.events.slice()
  const transcript = detachedTranscriptOf(events)
  const stepsSummary = stepsSummaryIn(events)
  const own = withStepsSummarised(transcript, stepsSummary)
  const overhead = overheadOf(definitionOf(driver))
  const pastWith = (loaded: Loaded, { window, affordable }: Partial<Room>): Past => ({
    events,
    transcript,
    stepsSummary,
    loaded,
    room: { window, affordable, overhead, own }
  })
  if (journal.state.started.request.sessionId === undefined) return Effect.succeed(pastWith(noRuns, {}))
  return Effect.zipWith(loadSinceCut(journal), limitsOf(driver), pastWith)
}

/** With no new summary. */
export const promptOf = (journal: Journal, { room, loaded }: Past): Prompt => ({
  history: historyFrom(journal, room, loaded),
  overhead: room.overhead,
  own: room.own
})

export const loadHistory = <R>(driver: Driver<R>): Read<History> =>
  Effect.map(loadPast(driver), (past) => promptOf(driver.journal, past).history)

/** Reads the journal as it stands, and gives a function that completes the opening once the prompt is there. */
export const openingOf = <R>(driver: Driver<R>, open: Open): ((prompt: Prompt) => Opening) => {
  const {
    agent,
    journal: { key, state, events },
    provider: { manifest }
  } = driver
  const { request } = state.started
  const { tenantId, actorId, sessionId } = request
  const { maxEventBytes } = driver.journal.env.limits
  // A run that was queued has its start, and the event with which it was taken up.
  const isFresh = state.length === (state.started.queued ? 2 : 1)
  const resumes = open.to === "begin" && (!isFresh || state.started.continues !== undefined)
  const sequence = events.findLast((event) => event.kind === "run.paused")?.sequence ?? 0
  return ({ history, overhead, own }) => {
    const { previous, cut } = history
    // A server's copy of what this run said before a cut still holds what was cut.
    const transcript = [...history.messages, ...(cut ? own.map(detached) : own)]
    const drafts: Array<Opening["drafts"][number]> = cut ? [{ kind: "history.cut", data: cut }] : []
    // A change of provider, within the run or since the session's last one.
    const before = isFresh ? previous : state
    const migrates = before !== undefined && before.manifest.provider !== manifest.provider
    if (migrates) {
      const dropped = droppedFor(manifest.provider, transcript, before.reference)
      drafts.push({ kind: "run.migrated", data: { from: before.manifest.provider, manifest, dropped } })
    }
    const continues = open.to === "begin" && previous?.succeeded && previous.manifest.provider === manifest.provider
    const previousReference: Json | undefined =
      open.to === "repair" ? open.reference : continues ? previous.reference : undefined
    const sessionKey = sessionId && digest(tenantId, driver.journal.row.sharedSession ? null : actorId, sessionId)
    const reference = migrates ? undefined : state.reference
    return {
      input: {
        request,
        agent: agent.name,
        ...definitionOf(driver),
        transcript,
        maxEventBytes,
        sessionKey,
        previousReference
      },
      overhead,
      checkpoint: resumes
        ? { checkpointId: checkpointIdOf(key, sequence), ...key, sequence, provider: manifest.provider, reference }
        : undefined,
      drafts
    }
  }
}
