import type { Vote } from "../approvals/contract.js"
import type { DataOf } from "../contract/AgentEvent.js"
import type { StopReason } from "../contract/Budget.js"
import type { CapabilityManifest } from "../contract/Capability.js"
import type { RunStatus } from "../contract/Identity.js"
import type { Json } from "../contract/Json.js"
import type { FinishReason } from "../contract/Message.js"
import type { RunFailure } from "../contract/RunFailure.js"
import type { UncertainEffect } from "../contract/RunOutcome.js"
import type { ApprovalTerms, ToolResult } from "../contract/Tool.js"
import type { RunUsage } from "../contract/Usage.js"
import type { Undelivered } from "../messages/contract.js"
import type { Taken } from "../quotas/contract.js"
import type { Child } from "../teams/contract.js"

export type Phase =
  /** `owner` is the sequence of the event with which the current owner took the run. */
  | { readonly _tag: "Running"; readonly owner: number }
  | { readonly _tag: "Paused"; readonly sequence: number }
  | { readonly _tag: "Succeeded"; readonly output: Json }
  | { readonly _tag: "Failed"; readonly error: RunFailure }
  | { readonly _tag: "Cancelled"; readonly reason?: string | undefined }
  | { readonly _tag: "Limited"; readonly stopReason: StopReason }

interface Reply {
  readonly output: Json
  readonly sequence: number
}

export type CallStage =
  /** Policy has yet to speak, or has to speak again. */
  | { readonly _tag: "Proposed" }
  | { readonly _tag: "Asking" }
  | { readonly _tag: "Waiting" }
  | { readonly _tag: "Cleared" }
  | { readonly _tag: "Refused"; readonly reason: string }
  | { readonly _tag: "Started" }
  /** For the answer to a question, or a callback. */
  | { readonly _tag: "Awaiting"; readonly fault?: string | undefined }
  /** The owner has yet to check the answer that came at `sequence`. Those `behind` it count only if it does not fit. */
  | ({ readonly _tag: "Answered"; readonly behind: ReadonlyArray<Reply> } & Reply)
  | { readonly _tag: "Delegated" }
  | { readonly _tag: "Uncertain"; readonly pendingId: string; readonly reason: string; readonly since: string }
  | { readonly _tag: "Settled" }
  | { readonly _tag: "Finished"; readonly result: ToolResult }

export interface Approval extends DataOf<"approval.requested"> {
  readonly since: string
  /** Whose yes completed it. */
  readonly approver?: Pick<DataOf<"approval.decided">, "actorId" | "roles"> | undefined
  /** Where it was answered with an edit: the input that was asked about, and who had edited that. */
  readonly beforeEdit?: Pick<Call, "editedBy"> & { readonly input: Json }
}

export interface Wait extends Omit<DataOf<"wait.opened">, "tokenHash"> {
  readonly since: string
  /** Of every attempt, since a job that knows its idempotency key calls back with the first one's token. */
  readonly tokenHashes: ReadonlyArray<string>
}

export interface Call extends DataOf<"tool.proposed"> {
  readonly stage: CallStage
  readonly approval?: Approval | undefined
  /** Over all its asks. */
  readonly votes?: ReadonlyArray<Vote> | undefined
  readonly editedBy?: string | undefined
  readonly summary?: string | undefined
  readonly takes?: ReadonlyArray<Taken> | undefined
  readonly wait?: Wait | undefined
  /** The terms on which the run before this one asked about it. */
  readonly inheritedTerms?: ApprovalTerms | undefined
  /** How often policy has spoken about it. */
  readonly decisions: number
  readonly attempts: number
  /** The input of its first attempt, where that differs from the proposal. */
  readonly normalInput?: Json | undefined
  readonly idempotencyKey?: string | undefined
}

export interface Step extends DataOf<"model.started"> {
  readonly deferred?: (DataOf<"model.deferred"> & { readonly since: string }) | undefined
}

export interface State {
  readonly _tag: "Started"
  readonly runId: string
  /** The number of events so far, which is the next sequence number. */
  readonly length: number
  readonly phase: Phase
  /** Whether it is running only in name: it waits its turn, and has had no owner yet. */
  readonly queued: boolean
  readonly started: DataOf<"run.started">
  /** The agent that has the run now, and how often that has changed. */
  readonly agent: string
  readonly handoffs: number
  /** What the model is now given. */
  readonly definition: Pick<DataOf<"run.started">, "instructions" | "tools">
  readonly manifest: CapabilityManifest
  readonly usage: RunUsage
  /** Model calls with no answer yet. */
  readonly steps: ReadonlyArray<Step>
  /** The calls since the last model response, finished ones included: a resumed provider asks about them again. */
  readonly calls: ReadonlyArray<Call>
  readonly callCount: number
  /** Writes that went on to another attempt, or to none, while an earlier attempt had no known end. */
  readonly doubts: ReadonlyArray<UncertainEffect>
  /** The last response of the run's own model, and the budget that capped it. */
  readonly lastResponse?:
    | { readonly finishReason: FinishReason; readonly cappedBy?: StopReason | undefined }
    | undefined
  /** That response's output, where a host has settled it, until the guards have seen it. */
  readonly unguarded?: DataOf<"model.completed">["output"] | undefined
  readonly rejectedOutputs: number
  readonly children: ReadonlyArray<Child>
  /** Digests of writes that a model may not know of: by the run that this one continues, or by children that failed. */
  readonly earlierWrites: ReadonlyArray<string>
  readonly undelivered: ReadonlyArray<Undelivered>
  /** How many tiers of escalation have been announced, by pending id. */
  readonly escalations?: Readonly<Record<string, number>> | undefined
  readonly taskPassed?: boolean | undefined
  /** Set by a guard's stop, or by a child that has passed a limit on teams. */
  readonly mustFail?: RunFailure | undefined
  readonly cancelRequest?: DataOf<"cancel.requested"> | undefined
  /** The provider's resume reference, for as long as the run has not moved past it. */
  readonly reference?: Json | undefined
  /** Set once the uncertain writes of an ended run wait in a successor. */
  readonly successor?: string | undefined
  /** When the owner last recorded anything, in epoch milliseconds. */
  readonly activeAt: number
}

export interface Unstarted {
  readonly _tag: "Unstarted"
  readonly runId: string
  readonly length: 0
}

export const initial = (runId: string): Unstarted => ({ _tag: "Unstarted", runId, length: 0 })

const statuses: Record<Phase["_tag"], RunStatus> = {
  Running: "running",
  Paused: "waiting_for_approval",
  Succeeded: "succeeded",
  Failed: "failed",
  Cancelled: "cancelled",
  Limited: "limited"
}

export const statusOf = (state: State): RunStatus => statuses[state.phase._tag]

export const isFinal = (state: State): boolean => state.phase._tag !== "Running" && state.phase._tag !== "Paused"

/** A call that may be changing the world right now. */
export const isWriting = (call: Call): boolean => call.stage._tag === "Started" && call.effect !== "read"

/** As `isWriting`, or with a job or a child that does so for it. A run can pause on those, but not end. */
export const isUnderWay = (call: Call): boolean =>
  call.effect !== "read" && ["Started", "Awaiting", "Answered", "Delegated"].includes(call.stage._tag)

/** What runs: the input that an approver or an earlier attempt has fixed, or else the proposal's. */
export const inputOf = (call: Call): Json => call.normalInput ?? call.approval?.input ?? call.input

export const isInDoubt = (state: State, callId: string): boolean =>
  state.doubts.some((doubt) => doubt.callId === callId)

/** What a rule of the machine gives: the fields that change, or why the event is not allowed. */
export type Change = Partial<State> | string
