import type { State } from "../lifecycle/State.js"
import type { FactOf, Setup } from "../plan/types.js"

/** `overfull` is set where the prompt has grown past the agent's `context` since the provider was opened. */
export type GaugedRequest = FactOf<"model.requested"> & { readonly overfull?: boolean | undefined }

export const needsCompaction = (_setup: Setup, _state: State, request: GaugedRequest): boolean =>
  request.overfull === true
