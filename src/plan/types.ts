import type * as Duration from "effect/Duration"
import type * as Either from "effect/Either"
import type { Draft } from "../contract/AgentEvent.js"
import type { Json } from "../contract/Json.js"
import type { ModelRequest, ProviderEvent } from "../contract/ProviderEvent.js"
import type { EffectClass, PolicyDecision, ToolResult, ToolSpec } from "../contract/Tool.js"
import type { Billing, TokenUsage } from "../contract/Usage.js"
import type { Identity } from "../lifecycle/ids.js"

/** What does not change while one owner has the run. */
export interface Setup {
  readonly identity: Identity
  readonly tools: ReadonlyMap<string, { readonly spec: ToolSpec }>
  readonly limits: Limits
  /** Gives nothing until the price list has been loaded. */
  readonly lookUp: (model: Pick<ModelRequest, "model" | "vendor">) => Listing | undefined
}

export type Limits = Readonly<
  Record<
    | "maxJsonDepth"
    | "maxToolInputBytes"
    | "maxToolResultBytes"
    | "maxAttachmentBytes"
    | "maxOutputRepairs"
    | "maxRecoveries",
    number
  >
>

/** What the price list knows of a model. */
export interface Listing {
  /** What one call costs, in US dollars. */
  readonly costOf?: ((usage: TokenUsage & Billing, at: number) => number) | undefined
  readonly pricesHosted: (tool: string) => boolean
  /** The most tokens that a prompt and its answer may have together. */
  readonly window?: number | undefined
}

/** The event that ends an owner's stretch of a run. */
export type Ending = Draft<"run.paused" | "run.completed" | "run.failed" | "run.cancelled" | "run.limited">

export type Said<Kind extends ProviderEvent["kind"]> = Extract<ProviderEvent, { readonly kind: Kind }>

/** Something that has happened outside. It outlives a conflict, and is then planned again. */
export type Fact = (
  | { readonly kind: "run.claimed" }
  /** What the provider was not given: older history, or another provider's native state. */
  | { readonly kind: "provider.opened"; readonly drafts: ReadonlyArray<Draft<"history.cut" | "run.migrated">> }
  | { readonly kind: "provider.broke"; readonly ending: Ending }
  | Said<"model.completed" | "model.failed" | "model.deferred" | "tool.reported" | "note">
  | Said<"run.suspended" | "run.failed">
  | (Said<"model.requested"> & { readonly promptTokens: number })
  | (Said<"tools.proposed"> & { callIds?: ReadonlySet<string> })
  | (Said<"run.completed"> & { checked?: Either.Either<Json, string> })
) & {
  /** Set once its action has been taken, which a conflict cannot take back. */
  answered?: boolean
}

export type FactOf<Kind extends Fact["kind"]> = Extract<Fact, { readonly kind: Kind }>

/** What a rule said. */
export interface Verdict extends PolicyDecision {
  readonly roles?: ReadonlyArray<string> | undefined
  readonly allowSelfApproval?: boolean | undefined
  readonly expiresIn?: Duration.DurationInput | undefined
}

/** A call's input as its tool will get it, in its normal JSON form, and what policy says of it. */
export interface Ruling {
  readonly value: unknown
  readonly json: Json
  readonly verdict: Verdict
}

/** This owner's work on one call, from asking policy to the tool's end. */
export interface Attempt {
  /** The call's count of decisions when it was judged. The ruling is spent by the next one. */
  readonly decisions: number
  /** The run's count of started calls when it was judged. Rules see usage, so a ruling does not outlive it. */
  readonly toolCalls: number
  /** Set where this owner has tried the call before. */
  readonly again: boolean
  /** Or what is wrong with the input. */
  readonly ruling: Either.Either<Ruling, string>
  /** "uncertain" stands for every failure but `Tool.Rejected`. */
  end?: ToolResult
}

/** All that the planner knows besides the journal. */
export interface Known {
  /** The oldest fact that has not been dealt with. */
  readonly fact: Fact | undefined
  /** By call id. */
  readonly attempts: ReadonlyMap<string, Attempt>
  /** What `reconcile` found, by pending id: the result, or null if it cannot tell. */
  readonly reconciled: ReadonlyMap<string, ToolResult | null>
  /** Calls recorded by earlier owners that no proposal has been matched to yet. */
  readonly unmatched: ReadonlySet<string>
  /** How many questions and tools have yet to answer. */
  readonly working: number
  readonly providerOpen: boolean
  /** Whether the provider has been told to suspend. */
  readonly suspended: boolean
  /** Why no more may start. After an interruption, the run is left to be recovered. */
  readonly stop: Ending | "interrupted" | undefined
  readonly workStopped: boolean
  /** Whether something staged has waited long enough for an action to share its append. */
  readonly saveDue: boolean
}

/** Needs I/O or user code, and changes nothing. Its answer is known in a later round. */
export type Question =
  | { readonly _tag: "Judge"; readonly callId: string; readonly effect: EffectClass; readonly again: boolean }
  | { readonly _tag: "Reconcile"; readonly callId: string; readonly pendingId: string }
  | { readonly _tag: "CheckOutput"; readonly of: FactOf<"run.completed"> }
  | { readonly _tag: "LoadPrices" }

export type Action =
  /** `to` says why: to take the run up, to repair an output, or to try a shorter history and else end. */
  | { readonly _tag: "OpenProvider"; readonly to: "begin" }
  | { readonly _tag: "OpenProvider"; readonly to: "repair"; readonly reference: Json | undefined }
  | { readonly _tag: "OpenProvider"; readonly to: "shorten"; readonly orElse: Ending }
  | {
      readonly _tag: "Permit"
      readonly of: FactOf<"model.requested">
      readonly step: number
      readonly maxOutputTokens: number | undefined
    }
  /** Puts a request behind the end of a model call that is in flight. */
  | { readonly _tag: "Postpone" }
  | { readonly _tag: "Match"; readonly of: FactOf<"tools.proposed">; readonly callIds: ReadonlyArray<string> }
  | { readonly _tag: "RunTools"; readonly callIds: ReadonlyArray<string> }
  | {
      readonly _tag: "GiveResults"
      readonly sequence: number
      readonly results: ReadonlyArray<ToolResult | { readonly status: "granted" }>
    }
  | { readonly _tag: "Suspend"; readonly sequence: number }
  | { readonly _tag: "StopWork"; readonly because: Ending | "interrupted" }

/** One round: stage the drafts, save if told to, and only then do what is next. */
export interface Plan {
  readonly drafts?: ReadonlyArray<Draft> | undefined
  /** Set where the drafts hold what a provider said, so that it is to blame if they are too large or not allowed. */
  readonly quotes?: boolean | undefined
  /** Whether this deals with the known fact for good. */
  readonly takesFact?: boolean | undefined
  /** "soon" leaves a moment for the next action to share the append. Without either, the drafts wait for one. */
  readonly save?: "now" | "soon" | undefined
  readonly next?: Question | Action | "wait" | "done" | undefined
}

/** What a part of the planner gives: a round, or the ending that it leads to. */
export type Move = Plan | Ending

export const isEnding = (move: Move): move is Ending => "kind" in move
