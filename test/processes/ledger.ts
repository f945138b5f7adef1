import { appendFileSync, existsSync, readFileSync } from "node:fs"

/** Something that a process did outside the store. */
export interface Action {
  readonly pid: number
  readonly runId: string
  /** A tool's name, or "model". */
  readonly name: string
  readonly key?: string
}

/** Something that a process was told. */
export type Receipt = { readonly pid: number; readonly runId: string } & (
  | { readonly type: "appended"; readonly sequence: number; readonly hash: string }
  | { readonly type: "finished" | "store_error" }
)

// Each line is one write to a file in append mode, which is the kernel's to keep once the process is killed.
const lines = <Line extends { readonly pid: number }>(file: string) => ({
  add: (line: Line) => appendFileSync(file, `${JSON.stringify(line)}\n`),
  read: (): Array<Line> =>
    (existsSync(file) ? readFileSync(file, "utf8") : "")
      .split("\n")
      .filter((line) => line.endsWith("}"))
      .map((line) => JSON.parse(line))
})

/** The outside world. It knows nothing of idempotency keys, so whatever is sent twice is there twice. */
export const openLedger = (path: string) => ({
  actions: lines<Action>(`${path}.actions`),
  receipts: lines<Receipt>(`${path}.receipts`)
})

export type Ledger = ReturnType<typeof openLedger>
