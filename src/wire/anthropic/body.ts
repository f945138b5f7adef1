import type { JsonObject } from "../../contract/Json.js"
import type { imageTypes } from "../input.js"
import type { ObjectSchema } from "../jsonSchema.js"

// Mutable and closed, so that a body fits the SDK's request type as it is. Replayed citations and hosted blocks are
// sent as well, but are not listed.

type ImageMediaType = (typeof imageTypes)[number]

type Source<MediaType> = { type: "base64"; media_type: MediaType; data: string } | { type: "url"; url: string }

export interface CacheControl {
  type: "ephemeral"
  ttl?: "1h"
}

export type AnthropicContentBlock =
  | { type: "text"; text: string }
  | { type: "image"; source: Source<ImageMediaType> }
  | { type: "document"; source: Source<"application/pdf">; title?: string }

export type AnthropicUserBlock =
  | AnthropicContentBlock
  | { type: "tool_result"; tool_use_id: string; content: string | Array<AnthropicContentBlock>; is_error?: boolean }

export type AnthropicAssistantBlock =
  | { type: "text"; text: string }
  | { type: "thinking"; thinking: string; signature: string }
  | { type: "redacted_thinking"; data: string }
  | { type: "tool_use"; id: string; name: string; input: JsonObject }

export type AnthropicMessage =
  { role: "user"; content: Array<AnthropicUserBlock> } | { role: "assistant"; content: Array<AnthropicAssistantBlock> }

export type Effort = "low" | "medium" | "high" | "xhigh" | "max"

export interface AnthropicBody {
  model?: string
  max_tokens: number
  system?: string | Array<{ type: "text"; text: string; cache_control: CacheControl }>
  messages: Array<AnthropicMessage>
  tools?: Array<{ name: string; description: string; input_schema: ObjectSchema }>
  output_config?: { format?: { type: "json_schema"; schema: ObjectSchema }; effort?: Effort }
  thinking?: { type: "enabled"; budget_tokens: number } | { type: "adaptive" }
  cache_control?: CacheControl
  container?: string
  temperature?: number
}
