import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { folderForFile } from "../support/temporary.js"
import { checkPages } from "./checkPages.js"

const folder = folderForFile()

const page = (name: string, ...lines: Array<string>) => {
  writeFileSync(join(folder, name), lines.join("\n"))
  return join(folder, name)
}

it("checks each block as a module of its own, and names the page's line", () => {
  const path = page("code.md", "# Code", "```ts", "const n = 1", "```", "- item", "  ```ts", "  //", "  n + 1", "  ```")
  expect(checkPages([path])).toEqual({
    checked: 2,
    unchecked: 0,
    faults: [`${path}:8:1: error TS2304: Cannot find name 'n'.`]
  })
})

it("finds links to missing files and headings", () => {
  page("other.md", "# The `Tool.make` call", "## Again", "## Again")
  const path = page(
    "links.md",
    "# Top",
    "[a](#top) [b](other.md#the-toolmake-call) [c](other.md#again-1) [d](https://example.com/#x) `[e](code.md)`",
    "[f](#bottom) [g](other.md#top) ![h](gone.png)"
  )
  expect(checkPages([path]).faults).toEqual(
    ["#bottom", "other.md#top", "gone.png"].map((link) => `${path}: broken link ${link}`)
  )
})
