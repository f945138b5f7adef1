import { describeCost, plural } from "../../display/figures.js"
import type { RunOutcome, RunStatus, RunUsage } from "../../index.js"
import type { Style } from "./Screen.js"

/** An ISO time, to the second. */
export const moment = (iso: string): string => `${iso.slice(0, 10)} ${iso.slice(11, 19)} UTC`

export const describeUsage = ({ steps, toolCalls, totalTokens, estimated, ...cost }: RunUsage): string =>
  [
    plural(steps, "model call"),
    plural(toolCalls, "tool call"),
    `${estimated ? "about " : ""}${plural(totalTokens, "token")}`,
    ...(steps === 0 ? [] : describeCost(cost))
  ].join(", ")

export const statusStyles: Readonly<Record<RunStatus, Style>> = {
  running: "cyan",
  waiting_for_approval: "yellow",
  succeeded: "green",
  failed: "red",
  cancelled: "yellow",
  limited: "yellow"
}

/** In the form that `audit verify --head` takes. */
export const describeHead = ({ sequence, hash }: RunOutcome["head"]): string => `${sequence}:${hash}`
