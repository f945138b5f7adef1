/** A refusal's status and opening words say all that is needed. */
export const MAX_ERROR_LENGTH = 1024 * 1024

/** For an SDK's `fetch`. The SDKs read an error's body to its end before they throw, even if it has none. */
export const withShortError = (response: Response): Response => {
  if (response.status < 400 || response.status > 599 || response.body === null) return response
  let length = 0
  const cut = new TransformStream<Uint8Array, Uint8Array>({
    transform: (bytes, controller) => {
      controller.enqueue(bytes)
      length += bytes.length
      if (length > MAX_ERROR_LENGTH) controller.terminate()
    }
  })
  return new Response(response.body.pipeThrough(cut), response)
}
