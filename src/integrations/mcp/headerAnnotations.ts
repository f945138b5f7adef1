import { isJsonObject, type Json, type JsonObject } from "../../contract/Json.js"

const ANNOTATION = "x-mcp-header"
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/
const HEADER_TYPES = new Set<unknown>(["string", "integer", "boolean"])
const DATA_KEYWORDS = new Set(["const", "default", "enum", "examples"])

interface Annotated {
  readonly schema: JsonObject
  /** Whether nothing but `properties` leads to it from the root. */
  readonly isDirect: boolean
}

const annotatedIn = (node: Json | undefined, isDirect: boolean): Array<Annotated> => {
  if (Array.isArray(node)) return node.flatMap((item) => annotatedIn(item, false))
  if (!isJsonObject(node)) return []
  return Object.entries(node).flatMap(([keyword, value]) => {
    if (keyword === ANNOTATION) return [{ schema: node, isDirect }]
    if (keyword === "properties" && isJsonObject(value)) {
      return Object.values(value).flatMap((property) => annotatedIn(property, isDirect))
    }
    return DATA_KEYWORDS.has(keyword) ? [] : annotatedIn(value, false)
  })
}

/** What is wrong with the annotations that copy arguments into HTTP headers. The SDK would send none, and not say. */
export const headerFaultIn = (inputSchema: JsonObject): string | undefined => {
  const taken = new Set<string>()
  for (const { schema, isDirect } of annotatedIn(inputSchema, true)) {
    const name = schema[ANNOTATION]
    const subject = `${ANNOTATION} ${JSON.stringify(name)}`
    if (typeof name !== "string" || !HEADER_NAME.test(name)) return `${subject} is not a header name`
    if (!isDirect || !HEADER_TYPES.has(schema.type))
      return `${subject} is not on a plain string, integer or boolean property`
    if (taken.has(name.toLowerCase())) return `${subject} is used twice`
    taken.add(name.toLowerCase())
  }
  return undefined
}
