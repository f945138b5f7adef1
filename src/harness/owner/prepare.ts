import * as Effect from "effect/Effect"
import { Gauge } from "../../compaction/Gauge.js"
import { summaryInput, type Written } from "../../compaction/SummaryCall.js"
import { densityIn } from "../../compaction/sizes.js"
import { awaitsModel } from "../../compaction/steps.js"
import type { Ending } from "../../plan/types.js"
import type { Input } from "../../provider/Provider.js"
import type { Read } from "../journal/session/walk.js"
import { compact, type Summariser } from "./compact.js"
import type { Driver } from "./Driver.js"
import { type Opening, type Past, type Prompt, promptOf } from "./opening.js"

/** What compaction needs of the provider's session. */
export interface Compactor {
  /** As the last stream measured it. */
  readonly density: number | undefined
  readonly summarise: (input: Input) => Written
  readonly record: (drafts: Opening["drafts"]) => void
}

const isMove = ({ kind }: Opening["drafts"][number]): boolean => kind === "run.migrated"

/** Completes an opening. Where the agent has a `context`, that takes whatever summaries the prompt needs. */
export const prepare = <R>(
  { agent, journal }: Driver<R>,
  past: Past,
  opening: (prompt: Prompt) => Opening,
  { density: measured, summarise, record }: Compactor
): Read<Opening | Ending> => {
  if (agent.context === undefined) return Effect.succeed(opening(promptOf(journal, past)))
  const { maxTokens } = agent.context
  const density = measured ?? densityIn(past.events) ?? past.loaded.last?.density ?? 1
  const gauged = (opened: Opening, lacksSummary: boolean): Opening => ({
    ...opened,
    gauge: new Gauge(maxTokens, opened.overhead, density, opened.input.transcript, lacksSummary)
  })
  if (!awaitsModel(past.transcript)) {
    const prompt = promptOf(journal, past)
    return Effect.succeed(gauged(opening(prompt), prompt.history.unsummarised !== undefined))
  }

  let first: Opening | undefined
  const summariser: Summariser = {
    write: (request) => {
      if (first === undefined) {
        first = opening(promptOf(journal, past))
        // A change of provider is recorded before the new one does anything.
        record(first.drafts.filter(isMove))
      }
      return summarise(summaryInput(first.input, request))
    },
    record: (data) => record([{ kind: "history.compacted", data }])
  }
  return Effect.map(compact(journal, past, { maxTokens, density }, summariser), (prompt) => {
    if ("kind" in prompt) return prompt
    const opened = gauged(opening(prompt), false)
    return first ? { ...opened, drafts: opened.drafts.filter((draft) => !isMove(draft)) } : opened
  })
}
