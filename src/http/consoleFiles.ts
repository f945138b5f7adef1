import { readdir, readFile } from "node:fs/promises"
import { extname } from "node:path"
import * as HttpRouter from "@effect/platform/HttpRouter"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Effect from "effect/Effect"
import { unseenInProse } from "../display/characters.js"
import { dollarFormat } from "../display/figures.js"
import { usualHeaders } from "./headers.js"

// The files are served as they are written. This path is right from src/ and from dist/, and the package ships them.
const folder = new URL("../../src/http/console/", import.meta.url)

const contentTypes: Readonly<Record<string, string>> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml"
}

// With Trusted Types and no policy, the browser itself refuses to turn any string into markup.
const policy = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'"
].join("; ")

const headers = {
  ...usualHeaders,
  "content-security-policy": policy,
  "cross-origin-opener-policy": "same-origin",
  "referrer-policy": "no-referrer"
}

/** The rules that the console shares with the command line and the reports. `display.d.ts` declares this module. */
const display = HttpServerResponse.text(
  `export const unseenInProse = ${unseenInProse}\nexport const dollarFormat = ${JSON.stringify(dollarFormat)}\n`,
  { contentType: contentTypes[".js"], headers }
)

/** The page's addresses are relative, so under a prefix its own has to end in a slash. */
const withTrailingSlash = (page: HttpServerResponse.HttpServerResponse) =>
  Effect.map(HttpServerRequest, ({ originalUrl }) => {
    const last = originalUrl.split("?")[0]?.split("/").at(-1)
    return last ? HttpServerResponse.redirect(`./${last}/`) : page
  })

/** Routes for the console's page and its files, which are read once. They hold no data, and need no credential. */
export const consoleRoutes: Effect.Effect<HttpRouter.HttpRouter> = Effect.promise(async () => {
  let router: HttpRouter.HttpRouter = HttpRouter.get(HttpRouter.empty, "/console/display.js", display)
  for (const name of await readdir(folder)) {
    const contentType = contentTypes[extname(name)]
    if (contentType === undefined) continue
    const file = HttpServerResponse.uint8Array(await readFile(new URL(name, folder)), { contentType, headers })
    router =
      name === "index.html"
        ? HttpRouter.get(router, "/", withTrailingSlash(file))
        : HttpRouter.get(router, `/console/${name}`, file)
  }
  return router
})
