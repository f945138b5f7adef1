import * as Extension from "../../contract/Extension.js"
import { JsonObject } from "../../contract/Json.js"

/** The `metadata` of a response part, by provider. It goes back as the `options` of the same part. */
export const Metadata: Extension.Definition<JsonObject> = Extension.define({
  schema: "effect-ai.metadata",
  version: 1,
  data: JsonObject
})
