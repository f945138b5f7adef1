import type { StreamableHTTPClientTransportOptions, Transport } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import { HttpTransport } from "./HttpTransport.js"

type Settings = Readonly<Record<string, string | Redacted.Redacted>>

export interface StdioOptions {
  readonly command: string
  readonly args?: ReadonlyArray<string> | undefined
  /** Added to the few variables that the SDK passes on, such as `PATH` and `HOME`. */
  readonly env?: Settings | undefined
  readonly cwd?: string | undefined
}

export interface HttpOptions extends Pick<StreamableHTTPClientTransportOptions, "authProvider" | "fetch"> {
  readonly url: string | URL
  readonly headers?: Settings | undefined
}

/** Where a server is. Nothing is started until its tools are asked for. */
export type Server = ({ readonly _tag: "Stdio" } & StdioOptions) | ({ readonly _tag: "Http" } & HttpOptions)

/** A server that runs as a child process. */
export const stdio = (options: StdioOptions): Server => ({ ...options, _tag: "Stdio" })

/** A server that speaks streamable HTTP. */
export const http = (options: HttpOptions): Server => ({ ...options, _tag: "Http" })

/** A name for messages. Arguments, paths and queries can hold keys, so they are left out. */
export const labelOf = (server: Server): string => {
  if (server._tag === "Stdio") return server.command
  return URL.canParse(String(server.url)) ? new URL(server.url).origin : "with an invalid URL"
}

export const secretsOf = (server: Server): Array<Redacted.Redacted> =>
  Object.values((server._tag === "Stdio" ? server.env : server.headers) ?? {}).filter(
    (value) => typeof value !== "string"
  )

const revealed = (settings: Settings = {}): Record<string, string> =>
  Record.map(settings, (value) => (typeof value === "string" ? value : Redacted.value(value)))

export const transportTo = (server: Server, onStderr: (text: string) => void): Transport => {
  if (server._tag === "Http") {
    const { url, headers, authProvider, fetch } = server
    const requestInit = { headers: revealed(headers) }
    return new HttpTransport(new URL(url), { authProvider, fetch, requestInit })
  }
  const { command, args = [], env, cwd } = server
  const transport = new StdioClientTransport({ command, args: [...args], env: revealed(env), cwd, stderr: "pipe" })
  transport.stderr?.on("data", (chunk) => onStderr(String(chunk)))
  return transport
}
