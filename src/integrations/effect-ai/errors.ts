import * as AiError from "@effect/ai/AiError"
import * as Either from "effect/Either"
import { isJson, type Json } from "../../contract/Json.js"
import type { ModelError } from "../../contract/ModelError.js"
import { classifyFailure, modelError, ServerFault } from "../../wire/errors.js"

const fromResponse = ({ reason, response, body, description }: AiError.HttpResponseError): ModelError => {
  if (reason !== "StatusCode") return modelError("invalid_response", description ?? "The response could not be read")
  const parsed = Either.getOrElse(
    Either.try((): Json => JSON.parse(body ?? "")),
    () => body ?? description
  )
  const headers = { get: (name: string) => response.headers[name] ?? null }
  return classifyFailure(new ServerFault(parsed, response.status), { secrets: [], headers })
}

/** An `AiError`, or the content of an error part, classified the way the translators classify theirs. */
export const errorOf = (error: unknown): ModelError => {
  if (!AiError.isAiError(error)) return classifyFailure(isJson(error) ? new ServerFault(error) : error, { secrets: [] })
  switch (error._tag) {
    case "HttpResponseError":
      return fromResponse(error)
    case "HttpRequestError":
      return modelError(error.reason === "Transport" ? "network" : "invalid_request", error.description ?? error.reason)
    case "MalformedInput":
      return modelError("invalid_request", error.description ?? "The LanguageModel refused the prompt")
    case "MalformedOutput":
      return modelError("invalid_response", error.description ?? "The response is malformed, or calls an unknown tool")
    case "UnknownError":
      return modelError("unknown", error.message)
  }
}
