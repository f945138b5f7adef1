import * as Effect from "effect/Effect"
import type { Agent } from "../../agent/Agent.js"
import type { Checkpoint } from "../../contract/Checkpoint.js"
import type { JournalCorrupt } from "../../contract/errors.js"
import { textTokens } from "../../contract/estimate.js"
import type { Json } from "../../contract/Json.js"
import type { StoreError } from "../../contract/StoreError.js"
import { checkpointIdOf, digest } from "../../lifecycle/ids.js"
import { noTokens } from "../../lifecycle/steps.js"
import { transcriptOf } from "../../lifecycle/transcript.js"
import type { Action, FactOf } from "../../plan/types.js"
import { modelsOf } from "../../provider/models.js"
import type { Input } from "../../provider/Provider.js"
import { droppedFor, type History, historyOf } from "../journal/history.js"
import { detached } from "../journal/session/serverState.js"
import type { Driver } from "./Driver.js"

export type Open = Extract<Action, { readonly _tag: "OpenProvider" }>

/** What a provider is opened with, and what has to be recorded about that. */
export interface Opening {
  readonly input: Input
  readonly checkpoint: Checkpoint | undefined
  readonly drafts: FactOf<"provider.opened">["drafts"]
}

const noHistory: History = { messages: [], previous: undefined }

const specsOf = <R>(agent: Agent<unknown, R>): Input["tools"] => Array.from(agent.tools.values(), ({ spec }) => spec)

/** The tokens that every prompt has besides its messages. */
export const overheadOf = ({
  instructions,
  tools,
  outputSchema
}: Pick<Input, "instructions" | "tools" | "outputSchema">): number =>
  textTokens(instructions + JSON.stringify(tools) + (outputSchema ? JSON.stringify(outputSchema) : ""))

const definitionOf = <R>({ agent, journal }: Driver<R>): Pick<Input, "instructions" | "tools" | "outputSchema"> => ({
  instructions: [agent.instructions, ...[journal.state.started.request.constraints ?? []].flat()].join("\n\n"),
  tools: specsOf(agent),
  outputSchema: agent.output.jsonSchema
})

/** The session's earlier runs, as far as the smallest of the provider's models has room for them. */
export const loadHistory = <R>(driver: Driver<R>): Effect.Effect<History, StoreError | JournalCorrupt> => {
  const { journal, provider } = driver
  if (journal.state.started.request.sessionId === undefined) return Effect.succeed(noHistory)
  return Effect.flatMap(Effect.forEach(modelsOf(provider), journal.env.prices.listingOf), (listings) => {
    const { maxCostUsd } = journal.state.started.budget
    const windows = listings.flatMap(({ window }) => window ?? [])
    const rates = listings.map(
      ({ costOf }) => (costOf?.({ ...noTokens, inputTokens: 1_000 }, journal.now()) ?? 0) / 1_000
    )
    const rate = Math.max(...rates)
    return historyOf(journal, {
      window: windows.length > 0 ? Math.min(...windows) : undefined,
      overhead: overheadOf(definitionOf(driver)),
      affordable: maxCostUsd === undefined || rate === 0 ? undefined : Math.floor(maxCostUsd / rate)
    })
  })
}

/** Reads the journal as it stands, and gives a function that completes the opening once the history is there. */
export const openingOf = <R>(driver: Driver<R>, open: Open): ((history: History) => Opening) => {
  const {
    agent,
    journal: { key, state, events },
    provider: { manifest }
  } = driver
  const { request } = state.started
  const { tenantId, actorId, sessionId } = request
  const { maxEventBytes } = driver.journal.env.limits
  const own = transcriptOf(events)
  const lastCut = events.findLastIndex(({ kind }) => kind === "history.cut")
  const beforeCut = lastCut > 1 ? transcriptOf(events.slice(0, lastCut)).length : 0
  // A run that was queued has its start, and the event with which it was taken up.
  const isFresh = state.length === (state.started.queued ? 2 : 1)
  const resumes = open.to === "begin" && (!isFresh || state.started.continues !== undefined)
  const sequence = events.findLast((event) => event.kind === "run.paused")?.sequence ?? 0
  return (history) => {
    const { previous, cut } = history
    // A server's copy of what this run said before a cut still holds what was cut.
    const transcript = [
      ...history.messages,
      ...own.map((message, index) => (cut || index < beforeCut ? detached(message) : message))
    ]
    const drafts: Array<Opening["drafts"][number]> = cut ? [{ kind: "history.cut", data: cut }] : []
    // A change of provider, within the run or since the session's last one.
    const before = isFresh ? previous : state
    const migrates = before !== undefined && before.manifest.provider !== manifest.provider
    if (migrates) {
      const native = droppedFor(manifest.provider, transcript)
      const dropped = before.reference === undefined ? native : [...native, { what: "resume reference", count: 1 }]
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
      checkpoint: resumes
        ? { checkpointId: checkpointIdOf(key, sequence), ...key, sequence, provider: manifest.provider, reference }
        : undefined,
      drafts
    }
  }
}
