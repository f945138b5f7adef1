import * as Cause from "effect/Cause"
import { describeToolError } from "../../contract/describe.js"
import type { Extension } from "../../contract/Extension.js"
import { logFailure } from "../../contract/logFailure.js"
import type { ToolResult } from "../../contract/Tool.js"
import type { Granted } from "../../provider/Provider.js"
import { isHosted } from "./items.js"
import type { Session } from "./Session.js"
import type { Call } from "./Turn.js"

export interface Report {
  readonly result: ToolResult
  readonly extensions?: ReadonlyArray<Extension> | undefined
}

const notRun = (why: string): ToolResult => ({ status: "failed", reason: `Not run: ${why}` })

/** The calls of one response. They go to the harness together, when the SDK reaches the first of them. */
export class Batch {
  readonly #answers = new Map<string, ToolResult | Granted>()
  readonly #delivered = new Set<string>()
  #gated: Promise<void> | undefined
  #lastWrite: Promise<unknown> = Promise.resolve()

  constructor(
    readonly session: Session,
    readonly calls: ReadonlyArray<Call>,
    readonly nested: boolean
  ) {}

  async #gate(): Promise<void> {
    for (const { part, result } of this.calls) if (result) this.#answers.set(part.id, result)
    const open = this.calls.filter(({ result }) => result === undefined)
    if (open.length === 0) return
    const proposals = open.map(({ proposal }) => proposal)
    const answer = await this.session.ask((link) => link.proposeTools(proposals, { nested: this.nested }))
    if (answer._tag === "Suspend") return this.session.suspend()
    for (const [index, { part }] of open.entries()) {
      this.#answers.set(part.id, answer.results[index] ?? notRun("the harness gave no answer"))
    }
  }

  get proposed(): boolean {
    return this.#gated !== undefined
  }

  #ready(): Promise<void> {
    this.#gated ??= this.#gate()
    return this.#gated
  }

  #granted(): Array<Call> {
    return this.calls.filter(({ part }) => this.#answers.get(part.id)?.status === "granted")
  }

  async #report({ part, proposal }: Call, { result, extensions }: Report): Promise<void> {
    this.#answers.set(part.id, result)
    if (result.status === "uncertain" && part.native?.effect !== "read") this.session.uncertain = true
    const data = { id: proposal.id, result }
    await this.session.ask((link) => link.emit({ kind: "tool.reported", data, extensions }))
  }

  async answerTo(id: string): Promise<ToolResult | Granted> {
    await this.#ready()
    return this.#answers.get(id) ?? notRun("the model did not make this call")
  }

  /** The call's result. `run` gives it only if the call is native and has just been granted. */
  async perform(id: string, run?: () => Promise<Report>): Promise<ToolResult> {
    const answer = await this.answerTo(id)
    if (answer.status !== "granted") return answer
    const call = this.calls.find(({ part }) => part.id === id)
    if (call === undefined || run === undefined) return notRun("the tool is no longer a native one")
    const isRead = call.part.native?.effect === "read"

    const failed = async (error: unknown): Promise<Report> => {
      await this.session.ask(() => logFailure(`Native tool ${call.part.name} failed`, Cause.fail(error)))
      return { result: { status: isRead ? "failed" : "uncertain", reason: describeToolError(error) } }
    }
    const attempt = async (): Promise<ToolResult> => {
      this.session.signal.throwIfAborted()
      const report: Report =
        !isRead && this.session.uncertain
          ? { result: notRun("it is unknown whether the write before it took effect") }
          : await run().catch(failed)
      await this.#report(call, report)
      return report.result
    }
    if (isRead) return attempt()
    const write = this.#lastWrite.then(attempt)
    this.#lastWrite = write
    return write
  }

  /** Notes that the SDK has this call's true result. */
  deliver(id: string): void {
    this.#delivered.add(id)
  }

  /** Ends the granted calls that the SDK passed over, and gives the results that it does not know. */
  async close(): Promise<Array<readonly [string, ToolResult]>> {
    await this.#ready()
    for (const call of this.#granted()) {
      if (!isHosted(call.part)) await this.#report(call, { result: notRun("the agent cannot call this tool now") })
    }
    return Array.from(this.#answers).flatMap(([id, answer]) =>
      answer.status === "granted" || this.#delivered.has(id) ? [] : [[id, answer] as const]
    )
  }

  /** A hosted call runs when the server reads its approval, so it ends with the request that carries that. */
  async settleHosted(request: "answered" | "failed" | "unsent"): Promise<void> {
    const results: Record<typeof request, ToolResult> = {
      answered: { status: "completed", output: "Approved" },
      failed: { status: "uncertain", reason: "the request that carried its approval failed" },
      unsent: notRun("the run stopped before the approval was sent")
    }
    for (const call of this.#granted()) await this.#report(call, { result: results[request] })
  }
}
