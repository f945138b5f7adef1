import { createHash } from "node:crypto"
import { readdir, readFile } from "node:fs/promises"
import { createRequire } from "node:module"
import { extname, sep } from "node:path"
import { pathToFileURL } from "node:url"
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
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml"
}

const inPackage = (name: string, path: string): URL =>
  new URL(path, pathToFileURL(createRequire(import.meta.url).resolve(`${name}/package.json`)))

/** What the page's import map names. */
const libraries = [
  ["preact.js", "preact", "dist/preact.module.js"],
  ["hooks.js", "preact", "hooks/dist/hooks.module.js"],
  ["sse.js", "eventsource-parser", "dist/index.js"]
] as const

/** The rules that the console shares with the command line and the reports. `display.d.ts` declares this module. */
const display = `export const unseenInProse = ${unseenInProse}\nexport const dollarFormat = ${JSON.stringify(dollarFormat)}\n`

/** An import map has to be inline, so it is allowed by its hash. A browser reads every line ending as "\n". */
const importMapIn = (page: string): string => {
  const map = /<script type="importmap">([^<]*)</.exec(page)?.[1]?.replaceAll("\r\n", "\n") ?? ""
  return `'sha256-${createHash("sha256").update(map).digest("base64")}'`
}

// With Trusted Types and no policy, the browser itself refuses to turn any string into markup.
const policyFor = (page: string): string =>
  [
    "default-src 'none'",
    `script-src 'self' ${importMapIn(page)}`,
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'"
  ].join("; ")

/** The page's addresses are relative, so under a prefix its own has to end in a slash. */
const withTrailingSlash = (page: HttpServerResponse.HttpServerResponse) =>
  Effect.map(HttpServerRequest, ({ originalUrl }) => {
    const last = originalUrl.split("?")[0]?.split("/").at(-1)
    return last ? HttpServerResponse.redirect(`./${last}/`) : page
  })

/** Routes for the console's page and its files, which are read once. They hold no data, and need no credential. */
export const consoleRoutes: Effect.Effect<HttpRouter.HttpRouter> = Effect.promise(async () => {
  const page = await readFile(new URL("index.html", folder), "utf8")
  const headers = {
    ...usualHeaders,
    "content-security-policy": policyFor(page),
    "cross-origin-opener-policy": "same-origin",
    "referrer-policy": "no-referrer"
  }
  const own = (await readdir(folder, { recursive: true }))
    .map((name) => name.replaceAll(sep, "/"))
    .filter((name) => extname(name) in contentTypes)
  const files = await Promise.all([
    ["display.js", display] as const,
    ...own.map(async (name) => [name, await readFile(new URL(name, folder), "utf8")] as const),
    ...libraries.map(async ([name, from, path]) => [name, await readFile(inPackage(from, path), "utf8")] as const)
  ])
  return files.reduce(
    (router, [name, text]) =>
      HttpRouter.get(
        router,
        `/console/${name}`,
        HttpServerResponse.text(text, { contentType: contentTypes[extname(name)], headers })
      ),
    HttpRouter.get(
      HttpRouter.empty,
      "/",
      withTrailingSlash(HttpServerResponse.text(page, { contentType: "text/html; charset=utf-8", headers }))
    )
  )
})
