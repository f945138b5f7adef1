import { Policy } from "../index.js"
import type { Shapes } from "./shapes.js"
import type { MaybePromise } from "./types.js"

export type Decision = Shapes["Decision"]
export type AskOptions = Shapes["AskOptions"]
export type Call<Input> = Shapes["Call"] & { readonly input: Input }

/** A rule may be asked more than once about one call, so it should change nothing. One that throws denies. */
export type Rule<Input> = Decision | ((call: Call<Input>) => MaybePromise<Decision>)

export const allow = Policy.allow as Decision

/** The reason goes back to the model. */
export const deny = Policy.deny as (why: string | { readonly reason: string }) => Decision

export const ask = Policy.ask as (why: string | AskOptions) => Decision

/** Allows a call if each value at these paths came from the instructions, the requester, or a tool that `vouches`. */
export const trusted = Policy.trusted as (
  paths: ReadonlyArray<string>,
  options?: Shapes["TrustedOptions"]
) => (call: Pick<Shapes["Call"], "origins">) => Decision
