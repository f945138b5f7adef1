import { mkdir, writeFile } from "node:fs/promises"
import { join } from "node:path"
import type { SDKUserMessage, SessionStore, SessionStoreEntry } from "@anthropic-ai/claude-agent-sdk"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import type { Extension } from "../../contract/Extension.js"
import { isJson, isJsonObject, type JsonObject } from "../../contract/Json.js"
import type { Message } from "../../contract/Message.js"
import { messagesTranslator } from "../../wire/anthropic/messages.js"
import * as Extensions from "./ClaudeAgentExtensions.js"

/**
 * The SDK takes a turn only when it is asked something after a response. Where the transcript has no such response or
 * question, this stands in. The proxy takes it out again, so no model reads it.
 */
export const FILLER = "[effect-harness: resume]"

const filler = [{ type: "text", text: FILLER }] as const

const MIRROR_TIMEOUT = "2 seconds"

/** The SDK's context before each response, lined up with the responses that the translator keeps. */
const contextsOf = (prompt: ReadonlyArray<Message>): Array<Array<JsonObject>> => {
  const translate = messagesTranslator()
  const contexts: Array<Array<JsonObject>> = []
  let responding = false
  for (const message of prompt) {
    if (translate([message]).length === 0) continue
    if (message.role === "assistant") {
      if (!responding) contexts.push([])
      contexts.at(-1)?.push(...Extensions.context.readAll(message).flat())
    }
    responding = message.role === "assistant"
  }
  return contexts
}

const entriesOf = (prompt: ReadonlyArray<Message>, sessionId: string, model: string): Array<SessionStoreEntry> => {
  const contexts = contextsOf(prompt).values()
  const bodies = messagesTranslator()(prompt).flatMap((message): Array<SessionStoreEntry> => {
    if (message.role !== "assistant") return [{ type: "user", message }]
    const context = (contexts.next().value ?? []).map((entry) => ({ ...entry, type: "attachment" }))
    // The SDK joins the responses that share an id.
    return [...context, { type: "assistant", message: { ...message, id: crypto.randomUUID(), model } }]
  })
  const timestamp = new Date().toISOString()
  const uuids = bodies.map(() => crypto.randomUUID())
  return bodies.map((body, index) => ({
    ...body,
    uuid: uuids[index],
    parentUuid: uuids[index - 1] ?? null,
    sessionId,
    timestamp
  }))
}

/**
 * The SDK's session, built anew from the portable transcript for every child. So one path serves a resume, a recovery
 * and a migration, and no copy of the conversation is stored.
 */
export class Session {
  readonly entries: Array<SessionStoreEntry>
  readonly question: SDKUserMessage
  readonly #context: Array<JsonObject> = []
  readonly #mirrored = Deferred.unsafeMake<void>(FiberId.none)

  /** Throws a `ModelError` on an attachment that Messages does not take. */
  constructor(
    readonly id: string,
    prompt: ReadonlyArray<Message>,
    model: string
  ) {
    const asks = prompt.at(-1)?.role === "user"
    const history = asks ? prompt.slice(0, -1) : prompt
    const unanswered = history.length > 0 && history.at(-1)?.role !== "assistant"
    this.entries = entriesOf(unanswered ? [...history, { role: "assistant", content: filler }] : history, id, model)
    const [asked] = messagesTranslator()(asks ? prompt.slice(-1) : [])
    const content = asked?.content ?? [...filler]
    this.question = { type: "user", parent_tool_use_id: null, message: { role: "user", content } }
  }

  readonly storeIn = (home: string): SessionStore => ({
    // Given the entries, the SDK would copy them to a folder of its own, which nothing removes if the host is killed.
    load: async ({ projectKey }) => {
      const folder = join(home, "projects", projectKey)
      await mkdir(folder, { recursive: true })
      await writeFile(
        join(folder, `${this.id}.jsonl`),
        this.entries.map((entry) => `${JSON.stringify(entry)}\n`)
      )
      return null
    },
    append: async ({ subpath }, entries) => {
      if (subpath !== undefined) return
      for (const { type, attachment } of entries) {
        if (type === "user") Deferred.unsafeDone(this.#mirrored, Effect.void)
        // A snapshot would bring back the instructions and tools of an earlier run.
        const kept = isJson(attachment) && isJsonObject(attachment) && attachment.type !== "prompt_snapshot"
        if (kept) this.#context.push({ attachment })
      }
    }
  })

  /**
   * What the SDK has added since this was last asked. Putting it back in its place keeps the prompt's prefix, and so
   * its cache, over a pause. The SDK mirrors it a moment after the request, and adds it again if it is lost.
   */
  readonly takeContext: Effect.Effect<ReadonlyArray<Extension>> = Deferred.await(this.#mirrored).pipe(
    Effect.timeout(MIRROR_TIMEOUT),
    Effect.orElse(() => Deferred.succeed(this.#mirrored, undefined)),
    Effect.map(() => (this.#context.length === 0 ? [] : [Extensions.context.make(this.#context.splice(0))]))
  )
}
