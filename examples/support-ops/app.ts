import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { support } from "./agent.js"
import { Orders } from "./Orders.js"

export { providers } from "./providers.js"

export const agents = [support]

export const services = Config.nonEmptyString("SUPPORT_OPS_LEDGER").pipe(
  Config.withDefault("support-ops-ledger.db"),
  Effect.map((filename) => Orders.layerFile(filename)),
  Layer.unwrapEffect
)
