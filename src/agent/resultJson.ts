import { isUtf8 } from "node:buffer"
import * as Iterables from "effect/Iterable"
import { describeToolError } from "../contract/describe.js"
import { isPlainObject, MAX_JSON_DEPTH } from "../contract/Json.js"

/** How much of `room` is left after about this value's JSON. It is negative where that is too long, or is not plain data. */
const roomAfter = (value: unknown, room: number, depth: number): number => {
  if (typeof value === "string") return room - value.length - 2
  if (typeof value === "number") return Number.isFinite(value) ? room - 1 : -1
  if (value === null || value === undefined || typeof value === "boolean") return room - 1
  if (depth === 0) return -1
  let left = room - 2
  if (Array.isArray(value)) {
    for (let place = 0; place < value.length && left >= 0; place++) left = roomAfter(value[place], left - 1, depth - 1)
    return left
  }
  if (!isPlainObject(value)) return -1
  for (const key in value) {
    left = roomAfter(value[key], left - key.length - 3, depth - 1)
    if (left < 0) break
  }
  return left
}

const fromBytes = (bytes: Buffer, room: number): object =>
  isUtf8(bytes) && !bytes.includes(0)
    ? { utf8: bytes.toString("utf8", 0, 3 * (room + 1)) }
    : { base64: bytes.toString("base64", 0, room + 3) }

const fromMap = (map: ReadonlyMap<unknown, unknown>): object =>
  [...map.keys()].every((key) => typeof key === "string") ? Object.fromEntries(map) : [...map]

const kindOf = (value: object): string => Object.prototype.toString.call(value).slice("[object ".length, -1)

/** `written` is the value after its own `toJSON`, which for an error may hold keys. */
const writable = (value: unknown, written: unknown, room: number): unknown => {
  if (value instanceof Error) return { error: describeToolError(value) }
  if (value instanceof Uint8Array || value instanceof DataView)
    return fromBytes(Buffer.from(value.buffer, value.byteOffset, value.byteLength), room)
  if (value instanceof ArrayBuffer) return fromBytes(Buffer.from(value), room)
  if (value instanceof Date) return written ?? String(value)
  if (typeof written === "bigint" || (typeof written === "number" && !Number.isFinite(written))) return String(written)
  if (typeof written !== "object" || written === null) return written
  if (written instanceof Map) return fromMap(written)
  if (written instanceof RegExp || written instanceof URLSearchParams) return String(written)
  const kind = kindOf(written)
  if (ArrayBuffer.isView(written) || /^(?:Set|(?:Map|Set|Array) Iterator)$/.test(kind))
    return Array.from(Iterables.take(written as Iterable<unknown>, room + 1))
  // A Promise that was not awaited, or a Response that was not read, would look like an empty result.
  const isOpaque = !/^(?:Object|Array|String|Number|Boolean)$/.test(kind) && Object.keys(written).length === 0
  return isOpaque ? `[${kind}, which has no JSON form]` : written
}

/** `JSON.stringify` would have a Buffer make a list of all its bytes before any replacer sees it. */
const unbuffered = (value: unknown): unknown =>
  Buffer.isBuffer(value) ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength) : value

const withoutBuffers = (holder: object): object => {
  if (!Object.values(holder).some(Buffer.isBuffer)) return holder
  if (Array.isArray(holder)) return holder.map(unbuffered)
  return Object.fromEntries(Object.entries(holder).map(([key, member]) => [key, unbuffered(member)]))
}

/** Counts no more than it writes, and leaves out what would come after that much. */
const replacerWithin = (maxLength: number) => {
  let room = maxLength
  return function (this: Record<string, unknown>, key: string, given: unknown): unknown {
    if (room < 0) return undefined
    const whole = writable(this[key], given, room)
    if (whole === undefined || typeof whole === "function" || typeof whole === "symbol") return undefined
    const part =
      (typeof whole === "string" || Array.isArray(whole)) && whole.length > room ? whole.slice(0, room + 1) : whole
    room -= (Array.isArray(this) ? 0 : key.length) + (typeof part === "string" ? part.length : 0) + 1
    return typeof part === "object" && part !== null ? withoutBuffers(part) : part
  }
}

/**
 * A tool's output as JSON text, with what `JSON.stringify` would refuse or leave empty. It throws on a cycle. Of a text
 * that is longer than `maxLength`, only that much is right, and the rest of the output is not read.
 */
export const resultJson = (output: unknown, maxLength: number = Number.MAX_SAFE_INTEGER): string =>
  // A replacer makes it several times slower, and few results need one.
  (roomAfter(output, maxLength, MAX_JSON_DEPTH) >= 0
    ? JSON.stringify(output)
    : JSON.stringify(unbuffered(output), replacerWithin(maxLength))) ?? "null"
