export { DispatcherUnavailable, TenantBusy } from "../errors.js"
export { Dispatcher, type Service, type StartError } from "./Dispatcher.js"
export { layer, type Options } from "./local.js"
export type { StartRequest } from "./steps.js"
