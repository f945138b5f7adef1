import type { JsonObject } from "../../contract/Json.js"
import type { ObjectSchema, OpenAiOutputFormat } from "../jsonSchema.js"

// Mutable and closed, so that a body fits the SDK's request type as it is.

export type ChatContentPart =
  | { type: "text"; text: string }
  | { type: "image_url"; image_url: { url: string } }
  | { type: "file"; file: { filename: string; file_data: string } }

export interface ChatToolCall {
  id: string
  type: "function"
  function: { name: string; arguments: string }
  extra_content?: JsonObject
}

export interface ChatAssistantMessage {
  role: "assistant"
  content: string | null
  tool_calls?: Array<ChatToolCall>
  reasoning_content?: string
  reasoning_details?: Array<JsonObject>
}

export type ChatMessage =
  | { role: "system"; content: string }
  | { role: "user"; content: string | Array<ChatContentPart> }
  | ChatAssistantMessage
  | { role: "tool"; tool_call_id: string; content: string }

export interface ChatCompletionsBody {
  model?: string
  messages: Array<ChatMessage>
  tools?: Array<{ type: "function"; function: { name: string; description: string; parameters: ObjectSchema } }>
  response_format?: { type: "json_schema"; json_schema: OpenAiOutputFormat }
  max_completion_tokens?: number
  max_tokens?: number
  temperature?: number
  prompt_cache_key?: string
}
