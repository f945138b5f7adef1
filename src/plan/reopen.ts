import { checkMessages } from "../guards/plan.js"
import type { State } from "../lifecycle/State.js"
import { deliveries } from "../messages/plan.js"
import { closeForgotten } from "./batch.js"
import type { FactOf, Known, Plan, Setup } from "./types.js"

// A prompt changes in mid-run by suspending the provider at a permit, and opening it again on the new transcript.

const isBetweenSteps = (state: State): boolean =>
  state.steps.length === 0 &&
  !state.calls.some(({ native, stage }) => native && stage._tag === "Started") &&
  closeForgotten(state).length === 0

/** Suspends the provider, if a handoff, a message or the prompt's size calls for another prompt. */
export const suspendToReopen = (
  setup: Setup,
  state: State,
  known: Known,
  request: FactOf<"model.requested">
): Plan | undefined => {
  if (request.data.nested) return undefined
  const checking = checkMessages(setup, state, known)
  if (checking) return checking
  const isStale = known.openedAtHandoff !== state.handoffs || deliveries(state).length > 0 || request.overfull
  if (!isStale || !isBetweenSteps(state)) return undefined
  return { takesFact: true, next: { _tag: "Suspend", sequence: request.sequence, toReopen: true } }
}

/** It saves first: what the old stream said could not be planned again once the new one is open. */
export const reopen = (setup: Setup, state: State, known: Known): Plan =>
  checkMessages(setup, state, known) ?? {
    drafts: deliveries(state),
    takesFact: true,
    save: "now",
    next: { _tag: "OpenProvider", to: "reopen" }
  }

/** A run does not complete while a message waits. */
export const reopenForMessages = (setup: Setup, state: State, known: Known): Plan | undefined =>
  checkMessages(setup, state, known) ?? (deliveries(state).length > 0 ? reopen(setup, state, known) : undefined)
