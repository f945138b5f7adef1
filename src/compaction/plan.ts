import type { State } from "../lifecycle/State.js"
import type { FactOf, Setup } from "../plan/types.js"

export const needsCompaction = (_setup: Setup, _state: State, _request: FactOf<"model.requested">): boolean => false
