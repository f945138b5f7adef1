import { isUtf8 } from "node:buffer"
import { describeToolError } from "../contract/describe.js"
import { isPlainObject, MAX_JSON_DEPTH } from "../contract/Json.js"

const isPlainData = (value: unknown, depth: number): boolean => {
  if (typeof value === "number") return Number.isFinite(value)
  if (typeof value !== "object") return typeof value === "string" || typeof value === "boolean" || value === undefined
  if (value === null) return true
  const members = Array.isArray(value) ? value : isPlainObject(value) ? Object.values(value) : undefined
  return members !== undefined && depth > 0 && members.every((member) => isPlainData(member, depth - 1))
}

const fromBytes = (bytes: Buffer): object =>
  isUtf8(bytes) && !bytes.includes(0) ? { utf8: bytes.toString() } : { base64: bytes.toString("base64") }

const fromMap = (map: ReadonlyMap<unknown, unknown>): object =>
  [...map.keys()].every((key) => typeof key === "string") ? Object.fromEntries(map) : [...map]

const kindOf = (value: object): string => Object.prototype.toString.call(value).slice("[object ".length, -1)

/** `written` is the value after its own `toJSON`, which for a Buffer is a list of bytes and for an error may hold keys. */
function writable(this: Record<string, unknown>, key: string, written: unknown): unknown {
  const value = this[key]
  if (value instanceof Error) return { error: describeToolError(value) }
  if (value instanceof Uint8Array || value instanceof DataView)
    return fromBytes(Buffer.from(value.buffer, value.byteOffset, value.byteLength))
  if (value instanceof ArrayBuffer) return fromBytes(Buffer.from(value))
  if (value instanceof Date) return written ?? String(value)
  if (typeof written === "bigint" || (typeof written === "number" && !Number.isFinite(written))) return String(written)
  if (typeof written !== "object" || written === null) return written
  if (written instanceof Map) return fromMap(written)
  if (written instanceof RegExp || written instanceof URLSearchParams) return String(written)
  const kind = kindOf(written)
  if (ArrayBuffer.isView(written) || /^(?:Set|(?:Map|Set|Array) Iterator)$/.test(kind))
    return Array.from(written as Iterable<unknown>)
  // A Promise that was not awaited, or a Response that was not read, would look like an empty result.
  const isOpaque = !/^(?:Object|Array|String|Number|Boolean)$/.test(kind) && Object.keys(written).length === 0
  return isOpaque ? `[${kind}, which has no JSON form]` : written
}

/** A tool's output as JSON text, with what `JSON.stringify` would refuse or leave empty. It throws on a cycle. */
export const resultJson = (output: unknown): string =>
  // A replacer makes it several times slower, and few results need one.
  (isPlainData(output, MAX_JSON_DEPTH) ? JSON.stringify(output) : JSON.stringify(output, writable)) ?? "null"
