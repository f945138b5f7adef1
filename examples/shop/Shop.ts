import { createServer } from "node:http"
import { HttpApiBuilder } from "@effect/platform"
import { NodeHttpServer } from "@effect/platform-node"
import { PgClient } from "@effect/sql-pg"
import { Config, Layer } from "effect"
import { App, Dispatcher, Harness, Provider } from "effect-harness"
import { Authenticator } from "effect-harness/http"
import { PostgresStore } from "effect-harness/postgres"
import { support } from "./agent.js"
import { ApiLive } from "./api.js"
import { Orders } from "./Orders.js"
import { ProviderLive } from "./provider.js"

const HttpLive = NodeHttpServer.layerConfig(createServer, {
  host: Config.succeed("127.0.0.1"),
  port: Config.withDefault(Config.integer("PORT"), 8787)
})

// The provider is the host's, so a wrong setting stops the start and not the first run.
const AppLive = App.layer({ agents: [support], providers: { main: Layer.service(Provider.Provider) } })

/** It closes from the top down: no more requests, then the runs drain, and the database goes last. */
export const ShopLive = HttpApiBuilder.serve().pipe(
  Layer.provide(HttpApiBuilder.middlewareOpenApi()),
  Layer.provide(ApiLive),
  Layer.provideMerge(HttpLive),
  Layer.provide(Dispatcher.layer()),
  Layer.provide([AppLive, Harness.layerConfig(), Authenticator.layerConfig]),
  Layer.provide([Orders.Default, ProviderLive, PostgresStore.layerFromClient()]),
  Layer.provide(PgClient.layerConfig({ url: Config.redacted("DATABASE_URL") }))
)
