import type { ObjectSchema, OpenAiOutputFormat } from "../jsonSchema.js"

// Mutable and closed, so that a body fits the SDK's request type as it is. Replayed reasoning, messages with ids
// and hosted items are sent as well, but are not listed.

export type ResponsesContentPart =
  | { type: "input_text"; text: string }
  | { type: "input_image"; image_url: string; detail: "auto" }
  | { type: "input_file"; filename: string; file_data: string }
  | { type: "input_file"; file_url: string }

export type ResponsesItem =
  | { type?: "message"; role: "user" | "assistant"; content: string | Array<ResponsesContentPart> }
  | { type: "function_call"; id?: string; call_id: string; name: string; arguments: string }
  | { type: "function_call_output"; call_id: string; output: string | Array<ResponsesContentPart> }
  | { type: "mcp_approval_response"; approval_request_id: string; approve: boolean; reason?: string }

export interface ResponsesBody {
  model?: string
  instructions?: string
  input: Array<ResponsesItem>
  tools?: Array<{ type: "function"; name: string; description: string; parameters: ObjectSchema; strict: boolean }>
  text?: { format: { type: "json_schema" } & OpenAiOutputFormat }
  include?: Array<"reasoning.encrypted_content">
  store?: boolean
  previous_response_id?: string
  conversation?: string
  max_output_tokens?: number
  temperature?: number
  prompt_cache_key?: string
}
