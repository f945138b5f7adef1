import { ProtocolError, ProtocolErrorCode, StreamableHTTPClientTransport } from "@modelcontextprotocol/client"

// Known by its identity, which no server can send.
const STREAM_ENDED = {}

export const isBrokenStream = (error: unknown): boolean => error instanceof ProtocolError && error.data === STREAM_ENDED

/** Fails a request whose own response stream ends without an answer. The SDK would leave it waiting. */
export class HttpTransport extends StreamableHTTPClientTransport {
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport["send"]>): Promise<void> {
    if (!("method" in message && "id" in message)) return super.send(message, options)
    const error = {
      code: ProtocolErrorCode.InternalError,
      message: "the response ended without an answer",
      data: STREAM_ENDED
    }
    // The client ignores this where it has had the real answer.
    const onRequestStreamEnd = (): void => this.onmessage?.({ jsonrpc: "2.0", id: message.id, error })
    return super.send(message, { ...options, onRequestStreamEnd })
  }
}
