// Killed by its test, once it has said where its folder is.
import * as Effect from "effect/Effect"
import { makeHome } from "../../../src/integrations/claude-agent/home.js"

await Effect.runPromise(Effect.scoped(Effect.zipRight(Effect.tap(makeHome, console.log), Effect.never)))
