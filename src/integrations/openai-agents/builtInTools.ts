import {
  type ApplyPatchResult,
  type ApplyPatchTool,
  getClientToolSearchExecutor,
  type HostedTool,
  protocol,
  type RunToolApprovalItem,
  type Shell,
  type ShellResult,
  type ShellTool,
  type Tool
} from "@openai/agents"
import { describeToolError } from "../../contract/describe.js"
import { type ToolResult, toolResultText } from "../../contract/Tool.js"
import type { Conversation } from "./Conversation.js"
import type { Options } from "./Options.js"
import { toJson } from "./parts.js"

const isHostedMcp = (tool: Tool): boolean => tool.type === "hosted_tool" && tool.providerData?.type === "mcp"

/** Why a native tool cannot be run under the harness, if it cannot. */
export const faultInTool = (tool: Tool, options: Options): string | undefined => {
  if (tool.type === "computer") return "computer use is not supported"
  if (getClientToolSearchExecutor(tool)) return "the tools that its executor loads could not be gated"
  const isUngated = tool.type === "hosted_tool" ? !isHostedMcp(tool) : tool.type === "shell" && !tool.shell
  if (!isUngated || options.allowUngatedTools) return undefined
  return "the server runs it without asking, so policy cannot stop it. Set allowUngatedTools to accept that"
}

/** Shells and editors are not told the call's id. The SDK runs them one by one, each right after `needsApproval`. */
const oneByOne = (conversation: Conversation) => {
  let current = ""
  return {
    needsApproval: async (_context: unknown, _action: unknown, callId = ""): Promise<boolean> => {
      current = callId
      await conversation.batch.answerTo(callId)
      return false
    },
    perform: (run: () => Promise<ToolResult>): Promise<ToolResult> =>
      conversation.batch.perform(current, async () => ({ result: await run() }))
  }
}

export const gatedShell = (tool: ShellTool & { readonly shell: Shell }, conversation: Conversation): Tool => {
  const { needsApproval, perform } = oneByOne(conversation)
  const run: Shell["run"] = async (action): Promise<ShellResult> => {
    const result = await perform(async () => ({
      status: "completed",
      output: toJson((await tool.shell.run(action)).output)
    }))
    const outputs = protocol.ShellCallOutputContent.array().safeParse(result.status === "completed" && result.output)
    const outcome = { type: "exit", exitCode: result.status === "completed" ? 0 : 1 } as const
    const output = outputs.data ?? [{ stdout: toolResultText(result), stderr: "", outcome }]
    return { output, maxOutputLength: action.maxOutputLength }
  }
  return { ...tool, needsApproval, onApproval: undefined, shell: { run } }
}

export const gatedEditor = (tool: ApplyPatchTool, conversation: Conversation): Tool => {
  const { needsApproval, perform } = oneByOne(conversation)
  const gated =
    <Arguments extends ReadonlyArray<unknown>>(edit: (...args: Arguments) => ReturnType<typeof editor.createFile>) =>
    async (...args: Arguments): Promise<ApplyPatchResult> => {
      const result = await perform(async () => {
        const { status, output = "" } = (await edit.call(editor, ...args)) ?? {}
        return status === "failed" ? { status, reason: describeToolError(output) } : { status: "completed", output }
      })
      return { status: result.status === "completed" ? "completed" : "failed", output: toolResultText(result) }
    }
  const { editor } = tool
  return {
    ...tool,
    needsApproval,
    onApproval: undefined,
    editor: {
      createFile: gated(editor.createFile),
      updateFile: gated(editor.updateFile),
      deleteFile: gated(editor.deleteFile)
    }
  }
}

/** Makes the server ask before every call to a remote MCP server. Other hosted tools cannot be made to. */
export const gatedHosted = (tool: HostedTool, conversation: Conversation): Tool => {
  if (!isHostedMcp(tool)) return tool
  const on_approval = async (_context: unknown, { rawItem }: RunToolApprovalItem) => {
    const answer = await conversation.batch.answerTo(rawItem.id ?? "")
    if (answer.status === "granted") return { approve: true }
    // An approval that was sent is history only if the server's answer to it follows. Else it would run the call again.
    if (answer.status === "completed" && conversation.replaying) return { approve: true }
    const reason = answer.status === "completed" ? "This call has already run" : toolResultText(answer)
    return { approve: false, reason }
  }
  return { ...tool, providerData: { ...tool.providerData, require_approval: "always", on_approval } }
}
