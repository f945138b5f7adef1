import * as Schema from "effect/Schema"
import { Tool } from "effect-harness"

/** One pixel. */
export const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
export const pdf = "JVBERi0xLjQ="

export const scan = Tool.make("scan", {
  description: "Scans",
  input: Schema.Struct({}),
  effect: "read",
  run: async () =>
    Tool.withAttachments("Scanned", [
      { type: "image", mediaType: "image/png", data: png },
      { type: "file", mediaType: "application/pdf", data: pdf, filename: "bill.pdf" }
    ])
})
