import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import type { Checkpoint } from "../contract/Checkpoint.js"
import { maskCredentials } from "../contract/credentials.js"
import type { Extension } from "../contract/Extension.js"
import type { Json } from "../contract/Json.js"
import type { Delta, ProposedCall } from "../contract/Message.js"
import { type ModelError, type ProviderError, toModelFailure } from "../contract/ModelError.js"
import type { ModelRequest, ProviderDraft, ProviderEvent } from "../contract/ProviderEvent.js"
import type { Events, Host, Input, Proceed, Results, Service, Suspend } from "./Provider.js"
import { produced } from "./produced.js"
import { withServicesForGood } from "./services.js"

/** How a provider written with `Provider.make` talks to the harness. Safe to use from several fibers. */
export interface Link {
  /** Set when the run resumes. */
  readonly checkpoint: Checkpoint | undefined
  /** Ask before every model call. */
  readonly requestModel: (request?: ModelRequest) => Effect.Effect<Proceed | Suspend>
  readonly proposeTools: (
    calls: ReadonlyArray<ProposedCall>,
    options?: { readonly nested?: boolean }
  ) => Effect.Effect<Results | Suspend>
  readonly emit: (
    event: ProviderDraft<"model.completed" | "model.failed" | "model.deferred" | "tool.reported" | "note">
  ) => Effect.Effect<void>
  /** Never waits, so it can be called from a callback. Pass all the deltas of one network read together. */
  readonly deltas: (deltas: ReadonlyArray<Delta>) => void
}

export type Ending = ({ readonly status: "completed"; readonly output: Json } | { readonly status: "suspended" }) & {
  /** Stored in the journal, and handed back in the checkpoint or as `previousReference`. */
  readonly reference?: Json | undefined
  readonly extensions?: ReadonlyArray<Extension> | undefined
}

export interface Options extends Omit<Service, "stream" | "resume"> {
  /** Serves both starting and resuming. It is interrupted when the run is cancelled or out of time. */
  readonly run: (input: Input, link: Link) => Effect.Effect<Ending, ModelError | ProviderError, Scope.Scope>
}

const endingEvent = (ending: Ending): ProviderDraft => {
  const { extensions, reference } = ending
  return ending.status === "completed"
    ? { kind: "run.completed", data: { output: ending.output, reference }, extensions }
    : { kind: "run.suspended", data: { reference }, extensions }
}

export const failureEvent = (error: ModelError | ProviderError): ProviderDraft => ({
  kind: "run.failed",
  data: {
    error:
      error._tag === "ModelError"
        ? { ...toModelFailure(error), message: maskCredentials(error.message) }
        : { _tag: "ProviderError", message: maskCredentials(error.message), extensions: error.extensions }
  }
})

/** A provider from one function. Its events are numbered, and its ending becomes the terminal event. */
export const make = ({ run, ...about }: Options): Service => {
  const start = (checkpoint: Checkpoint | undefined, input: Input, host: Host): Events =>
    // The harness drains it at once, and stops a provider that floods.
    produced(({ offer }) => {
      const { runId } = input.request
      let next = 0
      const send = ({ kind, data, extensions }: ProviderDraft): number => {
        offer({ runId, sequence: next, kind, data, ...(extensions && { extensions }) } as ProviderEvent)
        return next++
      }
      const link: Link = {
        checkpoint,
        requestModel: (data = {}) => Effect.suspend(() => host.modelPermit(send({ kind: "model.requested", data }))),
        proposeTools: (calls, options) =>
          Effect.suspend(() =>
            host.toolResults(send({ kind: "tools.proposed", data: { calls, nested: options?.nested } }))
          ),
        emit: (draft) => Effect.sync(() => void send(draft)),
        deltas: (deltas) => deltas.forEach(offer)
      }
      return Effect.map(
        Effect.match(
          Effect.scopedWith((scope) => withServicesForGood(Context.add(Scope.Scope, scope), run(input, link))),
          { onFailure: failureEvent, onSuccess: endingEvent }
        ),
        send
      )
    })
  return { ...about, stream: (input, host) => start(undefined, input, host), resume: start }
}
