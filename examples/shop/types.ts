// What the compiler knows of an app's Layer. `npm run check` holds each line to that.
import type { SqlClient, SqlError } from "@effect/sql"
import { Config, type ConfigError, type Layer } from "effect"
import { App } from "effect-harness"
import { OpenAiProvider } from "effect-harness/openai"
import { support } from "./agent.js"
import { Orders } from "./Orders.js"
import { ProviderLive } from "./provider.js"

const app = { agents: [support], providers: { main: ProviderLive } }

export const fromHost: Layer.Layer<App.Catalogue, App.InvalidApp, Orders> = App.layer(app)

// @ts-expect-error Nothing gives the tool its Orders.
export const lacking: Layer.Layer<App.Catalogue, App.InvalidApp> = App.layer(app)

const withServices = App.layer({ ...app, services: Orders.Default })

export const fromServices: Layer.Layer<App.Catalogue, App.InvalidApp | SqlError.SqlError, SqlClient.SqlClient> =
  withServices

// @ts-expect-error The error of `services` is kept.
export const unfailing: Layer.Layer<App.Catalogue, App.InvalidApp, SqlClient.SqlClient> = withServices

export const configured: Layer.Layer<never, ConfigError.ConfigError> = OpenAiProvider.layerConfig({
  api: Config.literal("responses", "chat-completions")("API"),
  vendor: Config.string("VENDOR"),
  model: { id: Config.string("MODEL"), controls: { maxOutputTokens: Config.integer("MAX_TOKENS") } }
})

// @ts-expect-error A model's id is not a number.
OpenAiProvider.layerConfig({ model: { id: Config.integer("MODEL") } })
