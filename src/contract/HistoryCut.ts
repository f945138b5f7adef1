import * as Schema from "effect/Schema"
import { Count } from "./Identity.js"

/** What a prompt leaves out of its session's earlier runs. */
export const HistoryCut = Schema.Struct({ omittedRuns: Count })
export type HistoryCut = typeof HistoryCut.Type
