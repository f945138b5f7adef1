export type { App } from "./App.js"
export { Catalogue, layer, type SelectError, type Selection } from "./Catalogue.js"
export { InvalidApp, NotInApp, ProviderUnavailable } from "./errors.js"
