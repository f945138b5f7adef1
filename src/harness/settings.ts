import type * as Duration from "effect/Duration"
import type * as Redacted from "effect/Redacted"
import { millisOf } from "../contract/checks.js"
import { MAX_JSON_DEPTH } from "../contract/Json.js"
import type { ModelCost } from "../quotas/Quota.js"
import type { Redactor } from "../trust/redaction.js"
import type { Price } from "./prices.js"

const MEGABYTE = 1024 * 1024

const defaultCounts = {
  maxTaskBytes: MEGABYTE,
  maxToolInputBytes: MEGABYTE,
  /** A longer result is cut, and ends in a marker. */
  maxToolResultBytes: MEGABYTE,
  /** For all the attachments of one tool result, decoded. */
  maxAttachmentBytes: 20 * MEGABYTE,
  /** Also bounds a request with its attachments, and the deltas of one step. */
  maxEventBytes: 32 * MEGABYTE,
  maxJsonDepth: 64,
  maxCallsPerStep: 128,
  maxEventsPerStep: 10_000,
  /** Applies when no budget sets `maxSteps`. */
  defaultMaxSteps: 200,
  maxOutputRepairs: 2,
  /** In a row, with no step finished between them. It stops a run that kills each process that takes it up. */
  maxRecoveries: 10,
  /** How many subagents may stand one below the other. */
  maxAgentDepth: 4,
  /** How many subagents one response may call. */
  maxChildren: 16,
  /** In one run. It ends agents that hand to each other in a circle. */
  maxHandoffs: 10,
  /** How many messages may wait to be delivered to one run. */
  maxWaitingMessages: 100,
  /** In tokens. A session's history is fitted to it where the price list does not know the model's own. */
  defaultContextWindow: 128_000,
  /** Bounds a session's history below what the window allows. */
  maxHistoryTokens: Number.POSITIVE_INFINITY,
  /** Earlier runs' attachments are left out, oldest first, to keep those of a prompt within it. */
  maxHistoryAttachmentBytes: 16 * MEGABYTE,
  /** How many writes a notice about omitted runs lists. It gives the number of the rest. */
  maxHistoryWrites: 100,
  /** How many earlier runs of a session a run sees. */
  maxSessionRuns: Number.POSITIVE_INFINITY
}

const defaultDurations = {
  /** For a tool that sets no timeout of its own. */
  toolTimeout: 300_000,
  ruleTimeout: 30_000,
  /** The longest that a provider may go between two proposals. */
  stepTimeout: 1_800_000,
  /** The longest that a provider's stream may stay open after its terminal event. */
  lingerTimeout: 5_000,
  /** How long a started write may go on after its run was interrupted, cancelled or out of time. */
  writeGrace: 5_000,
  /** How long a silent owner keeps a run. It renews three times as often. */
  lease: 30_000
}

export type Limits = { readonly [Name in keyof typeof defaultCounts]?: number | undefined } & {
  readonly [Name in keyof typeof defaultDurations]?: Duration.DurationInput | undefined
}

export interface JournalKey {
  /** Stored with each entry, so that keys can rotate. */
  readonly id: string
  readonly secret: Redacted.Redacted<string>
}

export interface Options {
  readonly limits?: Limits | undefined
  /**
   * The first signs new entries, and the others only verify. `"unkeyed"` stands for having no key: it lets unsigned
   * journals be read, and in first place it puts off signing until every process can verify.
   */
  readonly keys?: ReadonlyArray<JournalKey | "unkeyed"> | undefined
  /** The same as `"unkeyed"` at the end of `keys`. Whoever can write to the store can forge an unsigned journal. */
  readonly acceptUnkeyed?: boolean | undefined
  /** By model id. They take precedence over the bundled list. */
  readonly prices?: Readonly<Record<string, Price>> | undefined
  /** Caps on model cost across runs, from `Quota.modelCost`. */
  readonly quotas?: ReadonlyArray<ModelCost> | undefined
  /** They see tasks, messages, results and errors before the journal or a model does. */
  readonly redact?: ReadonlyArray<Redactor> | undefined
  /** Puts instructions, the task, responses, and tools' arguments and results on spans. Off by default. */
  readonly captureContent?: boolean | undefined
}

/** Every limit, with durations in milliseconds. */
export type ResolvedLimits = Readonly<typeof defaultCounts & typeof defaultDurations>

/** Throws on a limit that is unknown or out of range. */
export const resolveLimits = (limits: Limits = {}): ResolvedLimits => {
  const resolved = { ...defaultCounts, ...defaultDurations }
  for (const [name, value] of Object.entries(limits)) {
    if (!Object.hasOwn(resolved, name)) throw new Error(`there is no limit named ${name}`)
    if (value === undefined) continue
    const isDuration = Object.hasOwn(defaultDurations, name)
    const amount = isDuration ? millisOf(`limits.${name}`, value) : value
    if (typeof amount !== "number" || !(amount >= 0)) throw new Error(`limits.${name} must be 0 or more`)
    Object.assign(resolved, { [name]: amount })
  }
  if (resolved.maxJsonDepth > MAX_JSON_DEPTH) throw new Error(`limits.maxJsonDepth can be at most ${MAX_JSON_DEPTH}`)
  if (!Number.isSafeInteger(resolved.defaultMaxSteps)) throw new Error("limits.defaultMaxSteps must be a whole number")
  if (resolved.lease === 0 || !Number.isFinite(resolved.lease))
    throw new Error("limits.lease must be finite and above 0")
  return resolved
}
