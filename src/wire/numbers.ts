import { MAY_BE_ROUNDED, stringEnd } from "../contract/exactNumbers.js"
import type { Json } from "../contract/Json.js"

const OBJECT_ARGUMENTS = /"(?:input|arguments)"\s*:\s*\{/

/**
 * A response's JSON text, in which arguments that came as an object with a long number also keep their own text:
 * `arguments` becomes a string, as it usually is, and `input` gets the `partial_json` that a stream would give it.
 */
export const keepingArgumentText = (json: string): string => {
  if (!OBJECT_ARGUMENTS.test(json) || !MAY_BE_ROUNDED.test(json)) return json
  const opening = new RegExp(OBJECT_ARGUMENTS, "y")
  let kept = ""
  let copied = 0
  for (let at = json.indexOf('"'); at >= 0; at = json.indexOf('"', at)) {
    opening.lastIndex = at
    if (!opening.test(json)) {
      at = stringEnd(json, at)
      continue
    }
    const isInput = json[at + 1] === "i"
    const start = opening.lastIndex - 1
    at = start + 1
    for (let depth = 1; depth > 0 && at < json.length; at = json[at] === '"' ? stringEnd(json, at) : at + 1) {
      if (json[at] === "{") depth++
      else if (json[at] === "}") depth--
    }
    const text = json.slice(start, at)
    if (!MAY_BE_ROUNDED.test(text)) continue
    kept += `${json.slice(copied, start)}${isInput ? `${text},"partial_json":` : ""}${JSON.stringify(text)}`
    copied = at
  }
  return kept + json.slice(copied)
}

const LOST = "<a number whose digits were lost>"

/**
 * The text of arguments that an SDK has already parsed. An integer from 2^53 up may have been rounded by then, so the
 * text is left invalid there: the call is refused, and the model is not shown wrong digits to copy.
 */
export const parsedArgumentsText = (parsed: Json): string =>
  JSON.stringify(parsed, (_, value) =>
    typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER ? LOST : value
  ).replaceAll(`"${LOST}"`, LOST)
