import * as Schema from "effect/Schema"

const message = Schema.String

/** The caller is known, and lacks the permission. */
export class Forbidden extends Schema.TaggedError<Forbidden>()("Forbidden", { message }) {}

export class BodyTooLarge extends Schema.TaggedError<BodyTooLarge>()("BodyTooLarge", { limit: Schema.Int, message }) {}

/** Something the server depends on failed. The server's log says what. The same request can be sent again. */
export class ServiceUnavailable extends Schema.TaggedError<ServiceUnavailable>()("ServiceUnavailable", { message }) {}

/** The credential has sent too many requests. Nothing was done, and `retry-after` says when to send it again. */
export class RateLimited extends Schema.TaggedError<RateLimited>()("RateLimited", { limit: Schema.Int, message }) {}

/** No call waits for this token. It says nothing of whether there is such a tenant or run. */
export class CallbackNotFound extends Schema.TaggedError<CallbackNotFound>()("CallbackNotFound", { message }) {}
