import * as Schema from "effect/Schema"
import { Json } from "../contract/Json.js"

/** Where the values of a call's fields came from. */
export const Origins = Schema.Array(Json)
export type Origins = typeof Origins.Type
