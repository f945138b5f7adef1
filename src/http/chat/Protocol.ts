import type * as Either from "effect/Either"
import type * as Schema from "effect/Schema"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import type { Attachment } from "../../contract/Attachment.js"
import type { InvalidRequest } from "../../contract/errors.js"
import type { RunStatus } from "../../contract/Identity.js"
import type { Json } from "../../contract/Json.js"
import type { ToolResult } from "../../contract/Tool.js"
import type { Ask } from "./userPending.js"

export interface UserMessage {
  readonly id: string
  readonly text: string
  readonly attachments: ReadonlyArray<Attachment>
}

/** `to` is the id of a pending entry, or of its call as the client knows it. */
export type Answer = { readonly to: string } & (
  | { readonly approved: boolean; readonly reason?: string | undefined }
  | { readonly output: Json }
)

/** All that is taken from a client's request. The rest of its history is never believed. */
export interface Said {
  readonly chatId: string
  readonly message?: UserMessage | undefined
  readonly answers: ReadonlyArray<Answer>
  /** What to make of a message that the chat has had before. With neither, it starts nothing. */
  readonly again?: "regenerate" | "edit" | undefined
}

export interface Call {
  /** Unique in the chat. */
  readonly id: string
  /** The id of the response that made it. */
  readonly responseId: string
  readonly tool: string
  readonly input: Json
}

export interface Ending {
  readonly status: RunStatus
  /** Why there is no answer. */
  readonly error?: string | undefined
  readonly asks: ReadonlyArray<{ readonly call: Call; readonly entry: Ask }>
  /** The client's ids of messages that the model never got. */
  readonly undelivered: ReadonlyArray<string>
}

/** Turns one reply into a protocol's messages. */
export interface Writer {
  /** The client has the events up to this one, or another of its requests gets them. */
  readonly after: number
  /** Nothing is to be written before the model has been given this message. */
  readonly answering?: string | undefined
  /** What the client has of a text. */
  readonly textOf: (id: string) => string
  /** Whether the client has the call, and still lacks its result. */
  readonly isOpen: (callId: string) => boolean
  readonly text: (responseId: string, id: string, delta: string) => void
  readonly endText: (id: string) => void
  /** Ends a text that was wrong. Afterwards `textOf` gives nothing for it, or a text that ends in `WITHDRAWN`. */
  readonly withdraw: (responseId: string, id: string) => void
  /** Does nothing for a call that the client has. */
  readonly call: (call: Call) => void
  readonly result: (call: Call, result: ToolResult) => void
  /** What follows answers this later message of the user's. */
  readonly turn: (messageId: string) => void
  readonly end: (ending: Ending) => void
}

export interface Exchange {
  readonly said: Said
  /** `events` is the run's journal so far. */
  readonly writer: (
    runId: string,
    events: ReadonlyArray<AgentEvent>,
    emit: (message: object | string) => void
  ) => Writer
}

export interface Protocol<Body, Encoded> {
  readonly body: Schema.Schema<Body, Encoded>
  readonly headers?: Readonly<Record<string, string>>
  readonly read: (body: Body) => Either.Either<Exchange, InvalidRequest>
  readonly failure: (message: string) => object
}
