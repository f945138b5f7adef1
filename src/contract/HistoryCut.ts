import * as Schema from "effect/Schema"
import { flag } from "./fields.js"
import { Count } from "./Identity.js"

/** An earlier run that is shown, though not whole. */
const Reduction = Schema.Struct({
  runId: Schema.String,
  /** Each longer text, argument or result is shortened to this. */
  maxCharacters: Schema.optional(Count),
  withoutAttachments: flag,
  /** Only its writes are shown. */
  withheld: flag
})
export type Reduction = typeof Reduction.Type

/** Writes of an omitted run that the model is still told of. */
const ListedWrites = Schema.Struct({
  runId: Schema.String,
  callIds: Schema.Array(Schema.String),
  /** What is not told of them, because a prompt that held it was refused. */
  hidden: Schema.optional(Schema.Literal("result", "input and result"))
})
export type ListedWrites = typeof ListedWrites.Type

/** Which of a session's earlier runs are shown, and how. It holds ids and counts, so a deleted run leaves no words. */
const Selection = Schema.Struct({
  /** The oldest runs, which are left out. */
  omittedRuns: Count,
  lastOmitted: Schema.optional(Schema.String),
  /** The id of the `history.compacted` entry that is shown for them. */
  summary: Schema.optional(Schema.String),
  /** The runs after those. */
  keptRuns: Count,
  reduced: Schema.Array(Reduction),
  writes: Schema.Array(ListedWrites),
  /** Writes of omitted runs that the model is told only the number of. */
  unlistedWrites: Count,
  /** The context window that an overflow has shown, in estimated tokens. */
  learnt: Schema.optional(Schema.Struct({ window: Count, model: Schema.optional(Schema.String) }))
})
export type Selection = typeof Selection.Type

/** What a prompt leaves out of its session's earlier runs. */
export const HistoryCut = Schema.Struct({
  ...Selection.fields,
  /** Kept runs that a notice stands in for, because they were refused or came just before a refusal. */
  refusedRuns: Count,
  /** Kept runs whose unfinished last response is shown as text only. */
  cutOffRuns: Count,
  /** What later runs start from, where this run had to leave out more. */
  later: Schema.optional(Selection),
  /** The history seemed to be why a call failed. If this cut helps, later runs start from it after all. */
  trial: flag
})
export type HistoryCut = typeof HistoryCut.Type
