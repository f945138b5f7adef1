export type { App } from "./app/App.js"
export { Catalogue, layer, type SelectError, type Selection } from "./app/Catalogue.js"
export { InvalidApp, NotInApp, ProviderUnavailable } from "./app/errors.js"
