export { Dispatcher, type Service, type StartError } from "./app/Dispatcher.js"
export { DispatcherUnavailable, TenantBusy } from "./app/errors.js"
export { layer, type Options } from "./app/local.js"
export type { StartRequest } from "./app/steps.js"
