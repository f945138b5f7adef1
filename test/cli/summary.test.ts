import { expect, it } from "@effect/vitest"
import { compactingChat, fact } from "../compaction/chat.js"
import { upTo } from "../harness/sessionChat.js"
import { scene } from "./support.js"

it("a chat shows a summary once, and not as the model's answer", async () => {
  const { agent, provider } = compactingChat()
  const { cli } = scene({ app: { agents: [agent], providers: { main: provider } } })
  const { stdout } = await cli("chat", { stdin: upTo(13).map(fact).join("\n") })
  expect(stdout.match(/\w+ +│ GIST/g)).toEqual(["summary   │ GIST"])
})
