import type * as Duration from "effect/Duration"
import type * as Either from "effect/Either"
import type { Draft } from "../contract/AgentEvent.js"
import type { RecordedBudget } from "../contract/Budget.js"
import type { Json, JsonObject } from "../contract/Json.js"
import type { Delta } from "../contract/Message.js"
import type { ModelRequest, ProviderEvent } from "../contract/ProviderEvent.js"
import type { EffectClass, PolicyDecision, ToolResult, ToolSpec } from "../contract/Tool.js"
import type { Billing, TokenUsage } from "../contract/Usage.js"
import type { GuardVerdict } from "../guards/contract.js"
import type { Identity } from "../lifecycle/ids.js"
import type { Level, Taken } from "../quotas/contract.js"
import type { Finding } from "../teams/contract.js"
import type { Origins } from "../trust/contract.js"

/** What the planner knows of a tool's `Role`. */
export type Role =
  | {
      readonly kind: "question" | "callback"
      readonly expiresInMillis: number | undefined
      readonly outputSchema?: (() => JsonObject) | undefined
    }
  | { readonly kind: "subagent"; readonly agent: { readonly name: string }; readonly budget: RecordedBudget }
  | { readonly kind: "handoff"; readonly to: string }

/** What the planner knows of an agent. */
interface Member {
  readonly instructions: string
  readonly tools: ReadonlyMap<string, { readonly spec: ToolSpec; readonly role?: Role | undefined }>
  readonly guards?: Partial<Record<"input" | "output", ReadonlyArray<unknown> | undefined>> | undefined
}

/** What does not change while one owner has the run, but for the agent at a handoff. */
export interface Setup extends Omit<Member, "instructions"> {
  readonly identity: Identity
  /** The agents that it may be handed to, by name. */
  readonly team?: ReadonlyMap<string, Member> | undefined
  /** Whether redaction would change a value. Absent where nothing is redacted. */
  readonly holdsSecret?: ((value: Json) => boolean) | undefined
  readonly hasModelQuotas?: boolean | undefined
  /** When its store was restored from a backup, if it was. */
  readonly restoredAt?: number | null | undefined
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
    | "maxRecoveries"
    | "maxAgentDepth"
    | "maxChildren"
    | "maxHandoffs"
    | "maxWaitingMessages",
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
  /** What the provider was not given: older history, what a summary stands for, or another provider's native state. */
  | {
      readonly kind: "provider.opened"
      readonly drafts: ReadonlyArray<Draft<"history.cut" | "history.compacted" | "run.migrated">>
    }
  | { readonly kind: "provider.broke"; readonly ending: Ending }
  | Said<"model.completed" | "model.failed" | "model.deferred" | "tool.reported" | "note">
  | Said<"run.suspended" | "run.failed">
  | (Said<"model.requested"> & {
      readonly promptTokens: number
      /** Whether the prompt has outgrown the agent's `context` since the provider was opened. */
      readonly overfull?: boolean | undefined
      levels?: ReadonlyArray<Level> | undefined
      waitingSince?: number
    })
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
  readonly approvers?: number | undefined
  readonly editable?: ReadonlyArray<string> | undefined
  readonly escalate?:
    | ReadonlyArray<{ readonly after: Duration.DurationInput; readonly roles: ReadonlyArray<string> }>
    | undefined
  readonly origins?: Origins | undefined
  /** Only a yes to an ask that named this counts. */
  readonly cover?: string | undefined
}

/** What a call would take of a quota, and how much of that is used. */
export interface Wish extends Taken {
  readonly used: number
  readonly whenReached: Omit<Verdict, "rule"> | undefined
}

/** A call's input as its tool will get it, in its normal JSON form, and what policy says of it. */
export interface Ruling {
  readonly value: unknown
  readonly json: Json
  readonly verdict: Verdict
  readonly summary?: string | undefined
  /** Of the `value` that the summary tells of. */
  readonly valueDigest?: string | undefined
  readonly wishes?: ReadonlyArray<Wish> | undefined
  /** For the callback of this attempt. */
  readonly token?: { readonly secret: string; readonly hash: string } | undefined
}

/** What the owner made of the answer to a question or a callback. */
export interface Acceptance {
  readonly result: Either.Either<ToolResult, string>
  readonly guarded?: GuardVerdict | undefined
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
  /** By the sequence of the answer. */
  readonly accepted: ReadonlyMap<number, Acceptance>
  /** By the key of the question. "seen" is for a text that has just passed. */
  readonly guarded: ReadonlyMap<string, GuardVerdict | "seen">
  /** The latest look at each child, by its run id, and whether this owner has driven it. */
  readonly children: ReadonlyMap<string, { readonly found: Finding; readonly driven: boolean }>
  /** Calls recorded by earlier owners that no proposal has been matched to yet. */
  readonly unmatched: ReadonlySet<string>
  /** How many questions and tools have yet to answer. */
  readonly working: number
  readonly providerOpen: boolean
  /** Whether the provider has been told to suspend. */
  readonly suspended: boolean
  /** Whether that is only so as to open it again, with another prompt. */
  readonly reopening: boolean
  /** The run's count of handoffs when the provider was opened. */
  readonly openedAtHandoff: number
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
  | { readonly _tag: "Accept"; readonly callId: string }
  | {
      readonly _tag: "Guard"
      readonly key: string
      readonly about: Pick<GuardVerdict, "subject" | "messageId">
      readonly texts: ReadonlyArray<string>
      /** Held back from the listener until the texts have passed. */
      readonly deltas?: ReadonlyArray<Delta> | undefined
    }
  /** With `until`, it first waits its turn for that much room on that counter. */
  | {
      readonly _tag: "ReadQuotas"
      readonly of: FactOf<"model.requested">
      readonly until?: { readonly level: Level; readonly room: number } | undefined
    }

export type Errand = "create" | "drive" | "close"

export type Action =
  /** `to` says why: to take the run up, to give it another prompt, to repair an output, or to try a shorter history and else end. */
  | { readonly _tag: "OpenProvider"; readonly to: "begin" | "reopen" }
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
  | { readonly _tag: "Suspend"; readonly sequence: number; readonly toReopen?: boolean | undefined }
  | { readonly _tag: "VisitChildren"; readonly runIds: ReadonlyArray<string>; readonly to: Errand }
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
