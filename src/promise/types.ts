import type { Json } from "./json.js"
import type { Shapes } from "./shapes.js"

export type AgentEvent = Shapes["AgentEvent"]
export type Attachment = Shapes["Attachment"]
export type AuditRecord = Shapes["AuditRecord"]
export type Budget = Shapes["Budget"]
export type Delta = Shapes["Delta"]
export type Principal = Shapes["Principal"]
export type Requester = Shapes["Requester"]
export type RunRequest = Shapes["RunRequest"]

/** Milliseconds, or text such as "2 minutes". */
export type Duration = NonNullable<Budget["maxDuration"]>

export type MaybePromise<A> = A | PromiseLike<A>

export interface AnyCall {
  readonly tool: string
  readonly input: Json
}

type About<Entry, Call> = Entry extends AnyCall ? Omit<Entry, keyof AnyCall> & Call : Entry

/** Where the agent is known, `Call` says which input goes with each `tool`. */
export type Pending<Call extends AnyCall = AnyCall> = AnyCall extends Call
  ? Shapes["Pending"]
  : About<Shapes["Pending"], Call>

type Typed<Outcome, Output, Call extends AnyCall> = Outcome extends { readonly status: "succeeded" }
  ? Omit<Outcome, "output"> & { readonly output: Output }
  : Outcome extends { readonly status: "waiting_for_approval" }
    ? Omit<Outcome, "pending"> & { readonly pending: ReadonlyArray<Pending<Call>> }
    : Outcome

export type RunOutcome<Output = Json, Call extends AnyCall = AnyCall> = Typed<Shapes["RunOutcome"], Output, Call>

/** One model call, such as `chatCompletionsAdapter(send)` from effect-harness/model/adapters. */
export interface ModelAdapter {
  (call: Shapes["ModelCall"], context: Shapes["ModelContext"]): Promise<Shapes["Candidate"] | string>
  readonly profile?: Shapes["ModelProfile"] | undefined
}

/** A model from a provider for AI SDK 6 or 7. */
export interface SdkModel {
  readonly specificationVersion: "v3" | "v4"
  readonly provider: string
  readonly modelId: string
  doStream(options: object): PromiseLike<{ readonly stream: ReadableStream<{ readonly type: string }> }>
}

type WithSettings = Shapes["ModelSettings"] & {
  /** With `false`, a failed call is never tried again. With `true`, it is even if it may have acted. */
  readonly retry?: boolean | undefined
}

export type OneModel =
  | SdkModel
  | (WithSettings & Shapes["SdkOptions"] & { readonly model: SdkModel })
  | (WithSettings & { readonly id: string; readonly adapter: ModelAdapter })

/** In a list, each model is the fallback of the one before it. */
export type Model = OneModel | readonly [OneModel, ...ReadonlyArray<OneModel>]
