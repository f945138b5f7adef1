import * as Schema from "effect/Schema"

/** The runner could not open the socket on which the others reach it. */
export class ListenError extends Schema.TaggedError<ListenError>()("ListenError", { message: Schema.String }) {}
