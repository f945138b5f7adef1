import { readdirSync, readFileSync } from "node:fs"
import Anthropic from "@anthropic-ai/sdk"
import OpenAI from "openai"

export interface RecordedResponse {
  readonly status: number
  readonly contentType: string
  readonly body: string
}

/** Every JSON file under a folder of the shared data. */
export const readShared = (folder: string) => {
  const root = new URL(`../../../shared/${folder}/`, import.meta.url)
  return readdirSync(root, { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".json"))
    .sort()
    .map((name) => ({ ...JSON.parse(readFileSync(new URL(name, root), "utf8")), name }))
}

export const initOf = ({ status, contentType }: RecordedResponse): ResponseInit => ({
  status,
  headers: { "content-type": contentType }
})

export const responseOf = (recorded: RecordedResponse): Response => new Response(recorded.body, initOf(recorded))

/** Real SDK clients, answered with one recording. */
export const clientsFor = (recorded: RecordedResponse) => {
  const options = {
    apiKey: "dummy-key",
    baseURL: "http://127.0.0.1:9",
    maxRetries: 0,
    fetch: async () => responseOf(recorded)
  }
  return { openai: new OpenAI(options), anthropic: new Anthropic(options) }
}
