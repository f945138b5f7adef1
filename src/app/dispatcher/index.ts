export { DispatcherUnavailable, TenantBusy } from "../errors.js"
export { Dispatcher, type MigrateError, type RetryError, type Service, type StartError } from "./Dispatcher.js"
export { layer, type Options } from "./local.js"
export type { MigrateRequest, StartRequest } from "./steps.js"
