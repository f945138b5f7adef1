import type { Json, JsonObject } from "../../contract/Json.js"
import { asObject, asText, parseJson } from "../fields.js"
import { textOfArguments } from "../output.js"

interface Call {
  id: string
  name: string
  arguments: string
  /** Whether the arguments so far end in a brace. Parsing them at every fragment would be quadratic. */
  mayBeWhole: boolean
  extraContent: Json | undefined
}

interface CallAssembler {
  readonly take: (fragment: JsonObject) => void
  readonly calls: () => Array<JsonObject>
}

/** Joins the fragments of streamed calls. `index` may be absent or always 0, and `id` empty or repeated. */
export const callAssembler = (): CallAssembler => {
  const calls: Array<Call> = []
  const atIndex = new Map<Json, Call>()
  const withId = new Map<string, Call>()

  const take = (fragment: JsonObject) => {
    const { name: givenName, arguments: given } = asObject(fragment.function) ?? {}
    const id = asText(fragment.id) ?? ""
    const name = asText(givenName) ?? ""
    const text = textOfArguments(given ?? "")
    const index = fragment.index ?? null

    let call = index === null ? calls.at(-1) : atIndex.get(index)
    if (call !== undefined && id !== "" && call.id !== "" && call.id !== id) call = withId.get(`${index} ${id}`)
    // With no new id to go by, another name marks the next call. So does a fresh object after complete arguments.
    if (call !== undefined && name !== "" && call.name !== "" && call.name !== name) call = undefined
    if (call?.mayBeWhole && name !== "" && text.startsWith("{") && parseJson(call.arguments) !== undefined) {
      if (id !== "" && call.name === name && call.arguments === text) return
      call = undefined
    }
    if (call === undefined) {
      call = { id, name, arguments: "", mayBeWhole: false, extraContent: undefined }
      calls.push(call)
    }
    atIndex.set(index, call)
    if (id !== "") withId.set(`${index} ${id}`, call)
    call.id ||= id
    call.name ||= name
    call.arguments += text
    if (text.trim() !== "") call.mayBeWhole = text.trimEnd().endsWith("}")
    call.extraContent ??= fragment.extra_content
  }

  return {
    take,
    calls: () =>
      calls
        .filter((call) => call.id !== "" || call.name !== "" || call.arguments !== "")
        .map((call) => ({
          id: call.id,
          function: { name: call.name, arguments: call.arguments },
          extra_content: call.extraContent
        }))
  }
}
