import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/sdk/types.js"

const textOf = (block: ContentBlock): string => {
  switch (block.type) {
    case "text":
      return block.text
    case "image":
    case "audio":
      return `[${block.type} left out: ${block.mimeType}]`
    case "resource_link":
      return `[${block.name}: ${block.uri}]`
    case "resource":
      return "text" in block.resource ? block.resource.text : `[binary resource left out: ${block.resource.uri}]`
  }
}

export const resultText = ({ content }: CallToolResult): string => content.map(textOf).join("\n")

/** The content, which is what a server writes for a model. Structured content stands in when there is none. */
export const outputOf = (result: CallToolResult): unknown =>
  result.content.length === 0 ? (result.structuredContent ?? "") : resultText(result)
