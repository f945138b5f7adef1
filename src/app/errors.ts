import * as Schema from "effect/Schema"

const message = Schema.String

/** The module does not export an app. */
export class InvalidApp extends Schema.TaggedError<InvalidApp>()("InvalidApp", { message }) {}

/** The app has no agent or provider of that name. */
export class NotInApp extends Schema.TaggedError<NotInApp>()("NotInApp", {
  kind: Schema.Literal("agent", "provider"),
  message
}) {}

/** A provider's Layer failed, as it does without its key. The next use tries it again. */
export class ProviderUnavailable extends Schema.TaggedError<ProviderUnavailable>()("ProviderUnavailable", {
  provider: Schema.String,
  message
}) {}

/** The tenant's queue is full. Nothing was started. */
export class TenantBusy extends Schema.TaggedError<TenantBusy>()("TenantBusy", { limit: Schema.Int, message }) {}

/** The dispatcher cannot take the run now, as when it is shutting down. The same request can be sent again. */
export class DispatcherUnavailable extends Schema.TaggedError<DispatcherUnavailable>()("DispatcherUnavailable", {
  message
}) {}
