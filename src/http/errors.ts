import * as Schema from "effect/Schema"

const message = Schema.String

/** The caller is known, and lacks the permission. */
export class Forbidden extends Schema.TaggedError<Forbidden>()("Forbidden", { message }) {}

export class BodyTooLarge extends Schema.TaggedError<BodyTooLarge>()("BodyTooLarge", { limit: Schema.Int, message }) {}

/** Something the server depends on failed. The server's log says what. The same request can be sent again. */
export class ServiceUnavailable extends Schema.TaggedError<ServiceUnavailable>()("ServiceUnavailable", { message }) {}
