import type { Draft } from "../contract/AgentEvent.js"
import type { RunRequest } from "../contract/RunRequest.js"

/** Gives a text with what must not be kept taken out. */
export type Redactor = (text: string) => string

export const redactDraft = (_redactors: ReadonlyArray<Redactor>, draft: Draft): Draft => draft

export const redactRequest = (_redactors: ReadonlyArray<Redactor>, request: RunRequest): RunRequest => request
