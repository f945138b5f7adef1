import * as Schema from "effect/Schema"
import { flag, text } from "../contract/fields.js"
import { Count } from "../contract/Identity.js"

/** One count of a quota. `window` is its hour, day or month in the quota's time zone, or "ever". */
export const Counter = Schema.Struct({ quota: text, key: text, window: text, max: Count })
export type Counter = typeof Counter.Type

/** What a call adds to a counter. It `exceeds` the quota where a person has approved that. */
export const Taken = Schema.Struct({ ...Counter.fields, amount: Count, exceeds: flag })
export type Taken = typeof Taken.Type

/** How a counter stands: what is spent, and what calls in flight have reserved. */
export interface Level extends Counter {
  readonly used: number
  readonly held: number
}
