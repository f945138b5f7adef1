import type { Work } from "../agent/definition.js"
import type { Decision } from "../agent/Policy.js"
import type { Requester } from "../agent/Tool.js"

/** `true` or `Policy.allow` passes the text. Anything else stops it, and so does a guard that fails or hangs. */
export type Guard<R = never> = (text: string, requester: Requester) => boolean | Decision | Work<boolean | Decision, R>

export interface Guards<G = Guard> {
  /** For the task, messages in mid-run, and answers to questions. */
  readonly input?: ReadonlyArray<G> | undefined
  /** For all that the model says to the requester. */
  readonly output?: ReadonlyArray<G> | undefined
}
